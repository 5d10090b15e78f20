from fulfillment.models.roast_day import Assignment, Holiday, RoastDay, RoastWeekday
from fulfillment.models.shipment import Parcels, Shipment, ShipmentLine
from fulfillment.models.task import OrderRow, Task
