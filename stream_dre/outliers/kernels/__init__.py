"""The kernels of `OutlierDetector`. `engine` shows how the parts fit together."""
