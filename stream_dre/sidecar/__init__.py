"""The service behind `stream-dre serve`: rows come in, and metrics and events go out."""

from typing import TYPE_CHECKING, Any

from stream_dre.sidecar.settings import Settings

if TYPE_CHECKING:
    from stream_dre.sidecar.service import Sidecar

__all__ = ["Settings", "Sidecar"]


def __getattr__(name: str) -> Any:
    # `serve --help` needs the settings, and should not wait for numba and the web server.
    if name == "Sidecar":
        from stream_dre.sidecar.service import Sidecar

        return Sidecar
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
