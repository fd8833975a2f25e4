"""Finding the day in a stream that has no times, among the usual sampling rates.

For each rate, the row's overall activity is averaged by would-be hour, and predicted from the same
hour of earlier days. The rate whose hours predict it clearly better than their mean is taken.
"""

from typing import Annotated

from stream_dre._numerics.jit import inner
from stream_dre._numerics.records import Records, Singles

ROWS_AN_HOUR = (1, 2, 4, 6, 12, 20, 30, 60, 120, 240, 360, 720, 3600)
RATES, HOURS = len(ROWS_AN_HOUR), 24
FEWEST_DAYS = 3
MEMORY_DAYS = 7.0
MOST_ERROR = 0.7  # of the mean's squared error
BETTER = 0.7  # of the taken rate's error, for another to replace it


class Rate:
    profile: Annotated[Singles, HOURS]
    total: float  # of the hour under way
    rows: int
    hours: int
    error: float
    plain_error: float


class Pace:
    rates: Annotated[Records[Rate], RATES]
    taken: int  # one more than its place; 0 for none


@inner
def follow(pace: Pace, activity: float) -> bool:
    """Add a row. Returns whether another rate has been taken."""
    before = pace.taken
    for number in range(RATES):
        rate = pace.rates[number]
        rate.total, rate.rows = rate.total + activity, rate.rows + 1
        if rate.rows >= ROWS_AN_HOUR[number]:
            mean, hour, days = rate.total / rate.rows, rate.hours % HOURS, rate.hours // HOURS
            if days:
                overall, keep = 0.0, 1 - 1 / (HOURS * MEMORY_DAYS)
                for other in range(HOURS):
                    overall += rate.profile[other] * (1 / HOURS)
                rate.error = keep * rate.error + (mean - rate.profile[hour]) ** 2 + 1e-9
                rate.plain_error = keep * rate.plain_error + (mean - overall) ** 2 + 1e-9
            rate.profile[hour] += (mean + 1e-9 - rate.profile[hour]) / min(days + 1, MEMORY_DAYS)
            rate.total, rate.rows, rate.hours = 0.0, 0, rate.hours + 1
            if rate.hours % HOURS == 0 and days + 1 >= FEWEST_DAYS:
                needed = MOST_ERROR
                if 0 < pace.taken <= RATES:
                    taken = pace.rates[pace.taken - 1]
                    # A multiple of the day fits as well, and better for its longer hours.
                    is_multiple = ROWS_AN_HOUR[number] % ROWS_AN_HOUR[pace.taken - 1] == 0
                    share = taken.error / taken.plain_error
                    needed = min(needed, share * BETTER - 0.2 * is_multiple)
                if rate.error < needed * rate.plain_error:
                    pace.taken = number + 1
    return pace.taken != before
