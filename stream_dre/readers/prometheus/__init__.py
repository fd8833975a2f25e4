"""Prometheus's query API: its answers, a client, and reading a history in windows."""
