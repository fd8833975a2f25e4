from datetime import datetime, timedelta

import pytest

from tests.readers.reading import Read, epoch

MOMENT = epoch("2024-01-31 15:04:05")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T15:04:05",
        "2024-01-31 15:04:05.000000000Z",
        "2024-01-31T20:34:05+05:30",
        "2024-01-31 16:04:05 +0100",
        "2024-01-31 15:04:05 UTC",
        "2024/01/31 15:04:05",
        "31/01/2024 15:04:05",
        "1/31/24 3:04:05 PM",
        "31.01.2024 15.04.05",
        "31.01.2024, 15:04:05,000",
        "31 01 2024 15:04:05",
        "31-Jan-24 15:04:05",
        "31/Jan/2024:16:04:05 +0100",
        "Wed Jan 31 2024 16:04:05 GMT+0100",
        "January 31, 2024 3:04:05 pm",
        "Wed, 31 Jan 2024 15:04:05 GMT",
        "Wed Jan 31 15:04:05 2024",
        "20240131T150405Z",
        "20240131150405",
        "45322.6278356481",
        "1706713445",
        "1706713445,0",
        "1706713445000",
        "1706713445000000",
        "1706713445000000000",
    ],
)
def test_spellings_of_one_moment(cell):
    read = Read(f"timestamp;x\n{cell};0.5\n")
    assert (read.times, read.columns) == ([MOMENT], {"x": [0.5]})


@pytest.mark.parametrize(
    "text",
    [
        "Date;Time;x\n31/01/2024;15.04.05;1\n",
        "x;Time;Date\n1;15.04.05;31/01/2024\n",
        "x;Time;Date\n1;3:04:05 PM;2024-01-31\n",
        "Time, GMT+01:00;x\n2024-01-31 16:04:05;1\n",
        "x;when\n1;2024-01-31 15:04:05\n",
        "1706713445;1\n",
    ],
)
def test_other_places_for_the_time(text):
    assert Read(text).times == [MOMENT]


def test_spreadsheet_days_are_told_from_seconds_under_any_name():
    days = "".join(f"{45322 + hour / 24:.10f},1.5\n" for hour in range(9))
    assert Read("time,x\n" + days).times[2] == epoch("2024-01-31 02:00")
    seconds = "".join(f"{45322 + tick / 10},1.5\n" for tick in range(9))
    assert Read("time,x\n" + seconds).times[2] == 45322.2


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("time,x\n2024-03-31 01:59,1\n2024-03-31 03:00,2\n", ["00:59", "01:00"]),
        ("time,x\n31.03.2024 03:00,1\n", ["01:00"]),
        ("year,month,day,hour,x\n2024,3,31,3,0.5\n", ["01:00"]),
        ("time,x\n2024-03-31T03:00Z,1\n", ["03:00"]),
        ("time (UTC),x\n2024-03-31 03:00,1\n", ["03:00"]),
        ("time,x\n1711854000,1\n", ["03:00"]),
        ("time (UTC),x\n20240331030000,1\n", ["03:00"]),
        ("time,x\n2024-03-31T03:00Z,1\n2024-03-31 06:00,2\n", ["03:00", "04:00"]),
    ],
)
def test_only_times_with_no_zone_are_local(text, utc):
    read = Read(text, timezone="Europe/Berlin")
    assert read.times == [epoch(f"2024-03-31 {clock}") for clock in utc]
    assert read.interpreter.zoned


def test_a_date_that_never_moves_is_not_the_time():
    read = Read("serviced,x\n2024-01-31,1\n2024-01-31,2\n")
    assert (read.times, read.columns) == (None, {"x": [1, 2]})


def hourly(pattern, hours):
    moments = [datetime(2013, 10, 2, 6) + timedelta(hours=hour) for hour in range(hours)]
    text = "time,x\n" + "".join(f"{moment:{pattern}},0.5\n" for moment in moments)
    return text, [epoch(moment.isoformat()) for moment in moments]


@pytest.mark.parametrize(
    "pattern",
    [
        "%m/%d/%y %I:%M:%S %p",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M",
        "%d/%m/%y %H",
        "%m/%d/%Y %I %p",
        "%d %m %Y %H:%M",
        "%m %d %Y %H:%M",
    ],
)
def test_the_order_of_day_and_month_follows_from_the_next_day(pattern):
    text, times = hourly(pattern, 30)
    assert Read(text).times == times


@pytest.mark.parametrize(
    ("pattern", "date"),
    [
        ("%m/%d/%Y %H:%M", "10/02/2013"),
        ("%m/%d/%y %H", "10/02/13"),
        ("%m %d %Y %H:%M", "10 02 2013"),
    ],
)
def test_one_day_that_reads_two_ways_is_not_guessed(pattern, date):
    text, times = hourly(pattern, 5)
    read = Read(text)
    assert (read.times, read.interpreter.doubtful_date) == ([None] * 5, date)
    assert not read.rejected and not read.blanked
    assert Read(text, date_order="mdy").times == times


def test_a_live_stream_gains_times_once_the_order_is_plain():
    text, times = hourly("%m/%d/%Y %H:%M", 30)
    assert Read(text, step=5, whole=False).times == [None] * 18 + times[18:]


def test_a_bad_time_is_counted_and_its_readings_kept():
    read = Read("time,x\n2024-01-31 15:04:05,1\n2024-02-30 10:00:00,2\n,3\n1e30,4\n")
    assert (read.times, read.columns) == ([MOMENT, None, None, None], {"x": [1, 2, 3, 4]})
    assert read.blanked == {("bad_time", "time"): 2}


def test_a_time_of_day_alone_gives_no_time_since_it_turns_back_at_midnight():
    read = Read("time,x\n23:59:59,1\n00:00:00,2\n")
    assert (read.times, read.columns) == (None, {"x": [1, 2]})


def test_a_number_after_a_date_and_a_separating_space_is_a_reading():
    read = Read("date heat\n2024-01-30 15\n2024-01-31 12\n")
    assert (read.times[1], read.columns) == (epoch("2024-01-31"), {"heat": [15, 12]})


def test_the_end_of_a_day_may_be_24_hours():
    assert Read("time,x\n31.01.2024 24:00,1\n").times == [epoch("2024-02-01")]


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("time,x\n24/01/31 15h04m05,0.5\n", "%y/%m/%d %Hh%Mm%S"),
        ("x,when\n0.5,2024-031 150405\n", "%Y-%j %H%M%S"),
        ("key,x\n240131150405,0.5\n", "%y%m%d%H%M%S"),
        ("Clock time,x,Date\n15:04:05,0.5,310124\n", "%d%m%y %H:%M:%S"),
        ("time,x\n2024|01|31 16:04:05 +0100,0.5\n", "%Y|%m|%d %H:%M:%S %z"),
        ("day at x\n2024_01_31 15h04m05 0.5\n", "%Y_%m_%d %Hh%Mm%S"),
        ('{"time": 240131150405, "x": 0.5}', "%y%m%d%H%M%S"),
        ("m x=0.5 1706713445000000000", "%d/%m/%y %H"),
    ],
)
def test_a_stated_format_finds_and_reads_its_column(text, time_format):
    read = Read(text, time_format=time_format)
    assert (read.times, read.columns, read.texts) == ([MOMENT], {"x": [0.5]}, {})


def test_a_time_in_another_format_than_the_stated_one_is_not_guessed():
    read = Read(
        "time,x\n01/02/24 10,1\n2024-02-01 11:00,2\n",
        time_format="%d/%m/%y %H",
        timezone="Asia/Tokyo",
    )
    assert read.times == [epoch("2024-02-01 01:00"), None]
    assert read.blanked == {("bad_time", "time"): 1}
    assert "--time-format" in read.problems[0]


def test_a_reading_that_fits_the_format_is_not_taken_for_the_time():
    read = Read('{"time": 1706713445, "x": 1234}', time_format="%y%m%d")
    assert (read.times, read.columns) == ([MOMENT], {"x": [1234]})
