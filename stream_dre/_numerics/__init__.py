"""Compile options, vectors, records and linear algebra, for every kernel."""
