"""The compiled part of a monitor."""
