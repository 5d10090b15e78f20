"""Why a payment can't go ahead. Each says, truthfully, whether money moved."""


class PaymentError(Exception):
    code: str
    verdict: str

    def __str__(self) -> str:
        return " ".join([*self.args, self.verdict])


class NotChargedError(PaymentError):
    code = "not_charged"
    verdict = "You have not been charged."


class ProviderUnavailableError(NotChargedError):
    def __init__(self) -> None:
        super().__init__("We can't reach our payment provider just now. It is safe to try again.")


class AlreadyPaidError(PaymentError):
    code = "paid"
    verdict = "Your payment went through."


class StillCheckingError(PaymentError):
    code = "checking"
    verdict = "We are checking with your bank; don't pay again."
