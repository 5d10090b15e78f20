from allauth.mfa.models import Authenticator
from django.db import transaction

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop, User


@transaction.atomic
def reset(user: User, *, actor: Actor, reason: str) -> bool:
    """For a lost phone. They set up a new one when they next sign in. False if they had none."""
    if not Authenticator.objects.filter(user=user).delete()[0]:
        return False
    audit.record(actor, "second_factor_reset", Shop.load(), reason=reason, of=user.email)
    return True
