from tests.sidecar.conftest import every_notice, serve

__all__ = ["every_notice", "serve"]
