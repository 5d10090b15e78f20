from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Upper

from billing.ops.ids import id_field


class Term(models.Model):
    """A number of boxes that can be paid for at once, or given. Subscriptions keep a copy."""

    boxes = models.PositiveSmallIntegerField(unique=True, choices=[(n, str(n)) for n in (3, 6, 12)])
    percent = models.PositiveSmallIntegerField(
        "percent off", default=0, validators=[MaxValueValidator(90)], help_text="Off the items."
    )

    class Meta:
        ordering = ["boxes"]
        verbose_name = "prepaid term"

    def __str__(self) -> str:
        return f"{self.boxes} boxes" + (f", {self.percent}% off" if self.percent else "")


class Discount(models.Model):
    """A discount code. Subscriptions keep a copy of its terms, so editing it changes no price."""

    class Allowance(models.TextChoices):
        ONCE = "once", "Each customer, once"
        NEW = "new", "New customers only"
        UNLIMITED = "unlimited", "Anyone, any number of times"

    public_id = id_field("discount")
    code = models.CharField(
        max_length=40,
        validators=[RegexValidator(r"\A[A-Za-z0-9_-]+\Z", "Use letters, digits, - and _ only.")],
        help_text="Buyers can type it in any case.",
    )
    percent = models.PositiveSmallIntegerField(
        "percent off", default=0, validators=[MaxValueValidator(100)], help_text="Off the items."
    )
    amount = models.PositiveBigIntegerField(
        "amount off", default=0, help_text="Off the items of each box."
    )
    free_shipping = models.BooleanField(default=False)
    boxes = models.PositiveSmallIntegerField(
        "for the first … paid boxes",
        null=True,
        blank=True,
        default=1,
        validators=[MinValueValidator(1)],
        help_text="Leave it empty for every box, for ever.",
    )
    allowance = models.CharField(
        "who can use it",
        max_length=16,
        choices=Allowance,
        default=Allowance.ONCE,
        db_default=Allowance.ONCE,
        help_text="A guest is known by their email and address together.",
    )
    last_day = models.DateField(null=True, blank=True, help_text="On which it can be used.")
    most_uses = models.PositiveIntegerField(
        "redemption limit", null=True, blank=True, help_text="Leave it empty for none."
    )

    class Meta:
        ordering = ["-id"]
        verbose_name = "discount code"
        constraints = [
            models.UniqueConstraint(
                Upper("code"), name="code_any_case", violation_error_message="This code is taken."
            )
        ]

    def __str__(self) -> str:
        return self.code

    def clean(self) -> None:
        self.code = self.code.upper()
        if sum(map(bool, (self.percent, self.amount, self.free_shipping))) != 1:
            raise ValidationError(
                {"percent": "Give just one: a percent, an amount or free shipping."}
            )
