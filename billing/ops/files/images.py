"""Draws an uploaded image again as a small PNG, within a bound on memory."""

from io import BytesIO

from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from billing.ops.files.confined import UnreadableError

FORMATS = ["PNG", "JPEG", "WEBP", "GIF"]
MOST_MEGAPIXELS = 25
LARGEST_KEPT = 480, 160
TOO_MANY_PIXELS = f"This image has over {MOST_MEGAPIXELS} million pixels. Save it smaller."
# An image is converted in strips of about so many pixels, so that there is never a second copy.
STRIP = 1_000_000


def redraw(data: bytes) -> bytes:
    """Turn an uploaded image into a small PNG. It runs in the confined process."""
    try:
        with Image.open(BytesIO(data), formats=FORMATS) as original:
            if original.width * original.height > MOST_MEGAPIXELS * 10**6:
                raise UnreadableError(TOO_MANY_PIXELS)
            original.draft(None, (2 * max(LARGEST_KEPT),) * 2)  # a JPEG can be decoded smaller
            image = _reduced(original)
            image.getexif()[Base.Orientation] = original.getexif().get(Base.Orientation, 1)
            image = ImageOps.exif_transpose(image)
    except UnidentifiedImageError:
        raise UnreadableError(
            "Choose a PNG, JPEG, WebP or GIF image. Export an SVG or a PDF as a PNG first."
        ) from None
    except Image.DecompressionBombError:
        raise UnreadableError(TOO_MANY_PIXELS) from None
    except (OSError, SyntaxError, ValueError):  # Pillow's readers raise each of these
        raise UnreadableError(
            "This image is damaged, cut short or too large to open. Export it again, smaller."
        ) from None
    image.thumbnail(LARGEST_KEPT, Image.Resampling.LANCZOS)
    image.info.clear()
    png = BytesIO()
    image.save(png, "PNG", optimize=True)
    return png.getvalue()


def _reduced(original: Image.Image) -> Image.Image:
    """Copy an image in colour, shrunk by a whole factor to over twice the size that is kept."""
    width, height = original.size
    factor = max(1, max(width, height) // (2 * max(LARGEST_KEPT)))
    image = Image.new("RGBA", (-(-width // factor), -(-height // factor)))
    step = factor * max(1, STRIP // width // factor)
    for top in range(0, height, step):
        strip = original.crop((0, top, width, min(top + step, height)))
        image.paste(_in_colour(strip).reduce(factor), (0, top // factor))
    return image


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # converted as it is, all but the blackest grey would be white
        image = image.point(lambda grey: grey / 257)
    return image.convert("RGBA")
