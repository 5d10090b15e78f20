"""Mending a database that was restored from a backup. `billing.forgotten` notices that it was."""
