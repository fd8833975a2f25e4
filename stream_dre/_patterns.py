"""Patterns of streams' names."""

from fnmatch import fnmatchcase


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
