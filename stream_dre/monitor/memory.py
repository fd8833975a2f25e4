"""What a monitor's memory comes to, in bytes, as benchmarks/speed_monitor.py measures it."""

OBJECTS, OBJECTS_FOR_A_CHANNEL = 21_000, 350
ARRAYS, ARRAYS_FOR_A_CHANNEL, ARRAYS_FOR_A_PAIR = 15_000, 31_000, 14
TARGET, TARGET_FOR_A_CHANNEL = 1_000_000, 200_000


def object_bytes(width: int) -> int:
    return OBJECTS + OBJECTS_FOR_A_CHANNEL * width


def estimate(width: int, target: bool) -> int:
    arrays = ARRAYS + ARRAYS_FOR_A_CHANNEL * width + ARRAYS_FOR_A_PAIR * width**2
    return object_bytes(width) + arrays + target * (TARGET + TARGET_FOR_A_CHANNEL * width)
