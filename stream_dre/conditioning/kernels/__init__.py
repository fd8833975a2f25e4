"""The compiled steps of conditioning."""
