"""The compiled part of the incident detector."""
