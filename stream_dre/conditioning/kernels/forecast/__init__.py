"""The short-term forecast of each channel, from its own recent readings."""
