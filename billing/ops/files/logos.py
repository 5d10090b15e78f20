"""The shop's logo. It is drawn again as a small PNG, so nothing else in the upload is served."""

from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from PIL import Image

from billing.ops.files import confined, images
from billing.ops.models import Logo, Shop

MOST_MEGABYTES = 5
# In CSS pixels. Twice as many are kept, for sharp screens.
WIDEST, TALLEST = (side // 2 for side in images.LARGEST_KEPT)


@dataclass(frozen=True)
class Drawing:
    png: bytes
    shown_width: int


def draw(upload: "UploadedFile[Any]") -> Drawing:
    """Make a logo of an upload, or raise a ValidationError that says what is wrong with it."""
    if (upload.size or 0) > MOST_MEGABYTES * 2**20:
        raise ValidationError(f"This file is over {MOST_MEGABYTES} MB. Save it smaller.")
    try:
        png = confined.run(images.redraw, upload.read())
    except confined.UnreadableError as error:
        raise ValidationError(str(error)) from None
    except confined.TooLargeError:
        raise ValidationError(
            "This image takes too much memory to open. Save it smaller."
        ) from None
    width, height = Image.open(BytesIO(png)).size
    scale = min(1, WIDEST / width, TALLEST / height)
    return Drawing(png, max(1, round(width * scale)))


def keep(shop: Shop, drawing: Drawing) -> None:
    Logo.objects.update_or_create(shop=shop, defaults={"png": drawing.png})
    shop.logo_version, shop.logo_width = sha256(drawing.png).hexdigest()[:16], drawing.shown_width
    shop.save(update_fields=["logo_version", "logo_width"])


def remove(shop: Shop) -> None:
    Logo.objects.all().delete()
    shop.logo_version, shop.logo_width = "", 0
    shop.save(update_fields=["logo_version", "logo_width"])
