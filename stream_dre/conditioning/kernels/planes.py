"""The planes of a conditioned batch, each of which has a number for every reading."""

VALUE = 0  # the reading, or a counter's rate
EXPECTED, LOW, HIGH = 1, 2, 3
SPREAD = 4  # how many times the ordinary move is usual at this time
FLIPPED = 5  # 1 where the channel turned out to be a counter, or to be none after all
PLANES = 6
# A further plane, only for waveforms: 0 where maintenance or a rule keeps one from being judged.
WATCHED = PLANES
