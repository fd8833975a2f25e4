"""The kernels of `OnlineULSIF` and `OnlineKLIEP`. `engine` shows how the parts fit together."""
