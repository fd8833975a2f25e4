"""The kernels of `OutlierDetector`. `scoring` shows how the parts fit together."""
