"""Staff's second factors, which allauth keeps and we encrypt."""

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.db import transaction

from billing.ops import audit, encryption
from billing.ops.audit import Actor
from billing.ops.models import Shop, User

# The name under which each kind of authenticator keeps its secret, in `Authenticator.data`.
SECRET_NAMES = {Authenticator.Type.TOTP: "secret", Authenticator.Type.RECOVERY_CODES: "seed"}


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text)


def is_unreadable(user: User) -> bool:
    """Whether they have a second factor that none of our keys opens."""
    try:
        for authenticator in Authenticator.objects.filter(user=user):
            encryption.decrypt(authenticator.data[SECRET_NAMES[authenticator.type]])
    except encryption.UnreadableSecretError:
        return True
    return False


@transaction.atomic
def reset(user: User, *, actor: Actor, reason: str) -> bool:
    """Delete someone's second factors, as for a lost phone. Returns False if they had none.

    They set up a new one when they next sign in.
    """
    if not Authenticator.objects.filter(user=user).delete()[0]:
        return False
    audit.record(actor, "second_factor_reset", Shop.load(), reason=reason, of=user.email)
    return True
