"""Who is calling, as far as a rate limit needs to know.

The limit on checkouts needs no call from a view: see billing/safeguards/card_testing.py.
"""

from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def address_of(request: HttpRequest) -> str:
    """The client's address. One IPv6 subscriber has a whole /64, so that counts as one."""
    # Each of our proxies appends the address that it saw. Anything further left may be forged.
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    proxies = settings.TRUSTED_PROXIES
    forwarded = hops[-proxies] if 0 < proxies <= len(hops) else ""
    return parsed(forwarded) or parsed(request.META.get("REMOTE_ADDR", "")) or "unknown"


def network_of(address: str) -> str:
    """All the addresses that one party may well hold: an IPv4 address, or an IPv6 /48."""
    return str(ip_network((address, 48), strict=False)) if ":" in address else address


def parsed(text: str) -> str:
    """An address as limits count it. Empty if the text is not one."""
    text = text.strip()
    # Some proxies add the client's port.
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text)
    except ValueError:
        return ""
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((address.packed, 64), strict=False)[0])
    return str(address)
