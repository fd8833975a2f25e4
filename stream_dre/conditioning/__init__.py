"""What is done to each row once, for all detectors: rates, long memory and forecast."""
