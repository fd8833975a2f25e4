"""How rare evidence must be, for a whole fleet to page needlessly only once in an interval.

A stream gives a needless incident of rarity R, or more, about once in R. So a fleet that gives
needless incidents of the reference rarity at some rate gives those of R at rate * reference / R.
"""

from collections import deque

from stream_dre._durations import duration_seconds
from stream_dre.incidents import DEFAULT_PAGE_INTERVAL

REFERENCE_RARITY = duration_seconds("page_interval", DEFAULT_PAGE_INTERVAL)
_REMEMBERED = 64  # incidents, which give a rate to within an eighth
_HORIZON = 4  # intervals, after which an incident no longer counts


class Budget:
    """`streams` is how many there are. `times` has the latest incidents that may be needless."""

    def __init__(self, interval: float) -> None:
        self.streams = 1
        self.times: deque[float] = deque(maxlen=_REMEMBERED)
        self._interval = interval

    def expected(self, seconds: float, time: float) -> float:
        """The needless incidents of the reference rarity that come in so many seconds.

        The rate is the one promised, or the fleet's own if that is higher. The promise counts for
        one incident in the estimate, so that the first few do not sway it.
        """
        promised, horizon = self.streams / REFERENCE_RARITY, _HORIZON * self._interval
        ages = [time - each for each in self.times if each < time]
        count, span = sum(age < horizon for age in ages), min(max(ages, default=0.0), horizon)
        return seconds * max(promised, (count + 1) / (span + 1 / promised))

    def level(self, time: float) -> float:
        """The least rarity that pages. A stream that is alone has its own `page_interval`."""
        return self.expected(self._interval, time) * REFERENCE_RARITY if self.streams > 1 else 0.0
