"""The `stream-dre` command."""
