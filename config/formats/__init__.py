"""Formats for the FORMAT_MODULE_PATH setting."""
