"""The sizes past which input is refused."""

MAX_LINE_BYTES = 1 << 20
# An object that wraps many rows, such as Telegraf's batch or Prometheus's answer, is parsed whole.
MAX_DOCUMENT_BYTES = 64 << 20
MAX_DEPTH = 8
MAX_CHANNELS = 4096
MAX_NAME_LENGTH = 256
# A series' name holds all its tags, and Kubernetes gives it over 500 characters of them.
MAX_STREAM_NAME_LENGTH = 1024
MAX_TEXT_LENGTH = 64
MAX_PREAMBLE_LINES = 1000
# An input may bring new keys and tags for ever, so what is noted of them is dropped at this many.
NAMES_REMEMBERED = 100_000

# Times, counters and text come on top of the channels.
MAX_COLUMNS = MAX_CHANNELS + 64
