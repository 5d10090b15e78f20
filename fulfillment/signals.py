"""News for the layer above, sent inside the sender's transaction with the customer locked."""

from django.dispatch import Signal

# shipment
shipment_shipped = Signal()
