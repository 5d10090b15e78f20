"""Each is sent with `alert`, in the transaction that opens or resolves it."""

from django.dispatch import Signal

alert_opened = Signal()
alert_resolved = Signal()
