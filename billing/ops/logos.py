"""The shop's logo. It is drawn again as a small PNG, so nothing else in the upload is served."""

from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from PIL import Image, ImageOps, UnidentifiedImageError

from billing.ops.models import Logo, Shop

FORMATS = ["PNG", "JPEG", "WEBP", "GIF"]
MOST_MEGABYTES = 5
MOST_MEGAPIXELS = 25
# In CSS pixels. Twice as many are kept, for sharp screens.
WIDEST, TALLEST = 240, 80
TOO_MANY_PIXELS = f"This image has over {MOST_MEGAPIXELS} million pixels. Save it smaller."


@dataclass(frozen=True)
class Drawing:
    png: bytes
    shown_width: int


def draw(upload: "UploadedFile[Any]") -> Drawing:
    """Raises a ValidationError that says what is wrong with the file."""
    if (upload.size or 0) > MOST_MEGABYTES * 2**20:
        raise ValidationError(f"This file is over {MOST_MEGABYTES} MB. Save it smaller.")
    try:
        with Image.open(upload, formats=FORMATS) as original:
            if original.width * original.height > MOST_MEGAPIXELS * 10**6:
                raise ValidationError(TOO_MANY_PIXELS)
            image = _in_colour(ImageOps.exif_transpose(original))
    except UnidentifiedImageError:
        raise ValidationError(
            "Choose a PNG, JPEG, WebP or GIF image. Export an SVG or a PDF as a PNG first."
        ) from None
    except Image.DecompressionBombError:
        raise ValidationError(TOO_MANY_PIXELS) from None
    except (OSError, SyntaxError, ValueError):  # Pillow's readers raise each of these
        raise ValidationError("This image is damaged or cut short. Export it again.") from None
    image.thumbnail((2 * WIDEST, 2 * TALLEST), Image.Resampling.LANCZOS)
    image.info.clear()
    png = BytesIO()
    image.save(png, "PNG", optimize=True)
    scale = min(1, WIDEST / image.width, TALLEST / image.height)
    return Drawing(png.getvalue(), max(1, round(image.width * scale)))


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # converted as it is, all but the blackest grey would be white
        image = image.point(lambda grey: grey / 257)
    return image.convert("RGBA")


def keep(shop: Shop, drawing: Drawing) -> None:
    Logo.objects.update_or_create(shop=shop, defaults={"png": drawing.png})
    shop.logo_version, shop.logo_width = sha256(drawing.png).hexdigest()[:16], drawing.shown_width
    shop.save(update_fields=["logo_version", "logo_width"])


def remove(shop: Shop) -> None:
    Logo.objects.all().delete()
    shop.logo_version, shop.logo_width = "", 0
    shop.save(update_fields=["logo_version", "logo_width"])
