"""The streams in memory: which rows are let in, when they are watched, and when a stream leaves."""
