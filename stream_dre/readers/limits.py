"""The sizes past which input is refused."""

MAX_LINE_BYTES = 1 << 20
MAX_DEPTH = 8
MAX_CHANNELS = 4096
MAX_NAME_LENGTH = 256
MAX_PREAMBLE_LINES = 1000

# Times, counters and text come on top of the channels.
MAX_COLUMNS = MAX_CHANNELS + 64
