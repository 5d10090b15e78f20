"""Keeps the owner's colour readable, whichever one they pick."""

# WCAG asks for 4.5 against the background, and the page's is a little darker than white.
CONTRAST_WITH_WHITE = 5.5


def readable(colour: str) -> str:
    """The colour, darkened if need be to carry white text and to be text on the page."""
    channels = list(bytes.fromhex(colour.removeprefix("#")))
    while 1.05 / (_luminance(channels) + 0.05) < CONTRAST_WITH_WHITE:
        channels = [channel * 19 // 20 for channel in channels]
    return f"#{bytes(channels).hex()}"


def _luminance(channels: list[int]) -> float:
    red, green, blue = (
        share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4
        for share in (channel / 255 for channel in channels)
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
