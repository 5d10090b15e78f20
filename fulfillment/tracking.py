"""Carriers' tracking pages."""

import re
from urllib.parse import quote

# By the first words of the carrier's name, so that "UPS Ground" and "FedEx 2Day" are found too.
PAGES = {
    "usps": "https://tools.usps.com/go/TrackConfirmAction?tLabels={}",
    "ups": "https://www.ups.com/track?tracknum={}",
    "fedex": "https://www.fedex.com/fedextrack/?trknbr={}",
    "dhl": "https://www.dhl.com/global-en/home/tracking.html?tracking-id={}",
    "canadapost": "https://www.canadapost-postescanada.ca/track-reperage/en#/search?searchFor={}",
    "royalmail": "https://www.royalmail.com/track-your-item#/tracking-results/{}",
    "australiapost": "https://auspost.com.au/mypost/track/details/{}",
}


def squeezed(number: str) -> str:
    return "".join(number.split()).upper()


def key(number: str) -> str:
    """Write a number as the index of tracking numbers does, so that two can be compared."""
    return squeezed(number).replace("-", "")


def carrier_of(number: str) -> str:
    """Tell the carrier from a number's form, if possible. A file may name only a reseller."""
    if re.fullmatch(r"1Z[A-Z0-9]{16}", number):
        return "UPS"
    return "USPS" if re.fullmatch(r"9[345][0-9]{20}([0-9]{4})?", number) else ""


def url(carrier: str, number: str) -> str:
    """Make the link to a carrier's tracking. It is empty with no number, or an unknown carrier."""
    words = re.findall(r"[^\W_]+", carrier.lower())
    names = ("".join(words[:count]) for count in range(1, len(words) + 1))
    page = next((PAGES[name] for name in names if name in PAGES), "")
    number = "".join(number.split())
    return page.format(quote(number, safe="")) if number else ""
