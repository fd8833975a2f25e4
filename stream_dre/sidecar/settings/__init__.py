"""The sidecar's settings, each declared once for Python, flags, the environment and TOML."""

from stream_dre.sidecar.settings.merging import merged, patched
from stream_dre.sidecar.settings.schema import Settings, is_loopback, matches

__all__ = ["Settings", "is_loopback", "matches", "merged", "patched"]
