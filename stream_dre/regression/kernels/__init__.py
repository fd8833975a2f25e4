"""Kernels of the streaming regressors."""
