"""How Django writes a date where a template gives no format: as the admin's own columns do."""

DATE_FORMAT = "D j M Y"
DATETIME_FORMAT = "j M Y, H:i"
TIME_FORMAT = "H:i"
