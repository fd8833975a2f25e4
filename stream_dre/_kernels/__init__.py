"""All numba code, and the state types that it reads."""
