"""Benchmarks, each run as `python -m benchmarks.NAME DATA_FOLDER`."""
