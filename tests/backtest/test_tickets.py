"""Tickets, in the forms that ticket systems and spreadsheets give them."""

import pandas as pd
import pytest

from stream_dre.backtest.tickets import read_tickets
from stream_dre.readers import InputError, ReadOptions

TRACE = "\n".join(f'at Pump.run(""a"", b, c, d, e, f):{line}' for line in range(80))
EXPORTS = {
    "PagerDuty": "id,description,service_name,created_on,resolved_on,seconds_to_resolve\n"
    "P1,Hot,pump,2024-05-13T07:05:00-07:00,2024-05-13T08:30:00-07:00,5100\n",
    "Jira": "\ufeffSummary,Issue key,Created,Updated,Resolved,Component/s,Component/s,Comment\r\n"
    f'Hot,OPS-1,13/May/24 2:05 PM,20/May/24 9:00 AM,13/May/24 3:30 PM,,pump,"{TRACE}"\r\n',
    "ServiceNow": '"number","closed_at","opened_at","short_description","cmdb_ci","resolved_at"\n'
    '"INC1","2024-05-20 15:30:00","2024-05-13 14:05:00","Hot","pump","2024-05-13 15:30:00"\n',
    "Opsgenie": "TinyID,Message,CreatedAt,CreatedAtDate,UpdatedAt,Entity,ClosedAt\n"
    "7,Hot,1715609100000,,1715699100000,pump,1715614200000\n",
    "Opsgenie, saved by a spreadsheet": "Message,CreatedAt,CreatedAtDate,Entity,End\n"
    "Hot,1.71561E+12,5/13/2024 14:05,pump,5/13/2024 15:30\n",
    "a spreadsheet": "Störungen;;;;\n\nDate;Start;End;Machine;Notes\n"
    "13.05.2024;14:05;15:30;pump;Hot\n;;;;\n",
    "a spreadsheet's days": "from,to,host,name\n45425.5868055556,45425.6458333333,pump,Hot",
    "a state like a name": ",state,start,end,host,name\n"
    "0,Opened,2024-05-13 14:05,2024-05-13 15:30,pump,Hot",
    "a zone in a name": "Start (UTC+2)\tEnd (UTC+2)\tstream\ttitle\n"
    "13/05/2024 16:05\t13/05/2024 17:30\tpump\tHot",
}


def at(text):
    return pd.Timestamp(text, tz="UTC").timestamp()


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_tickets(tmp_path / "t.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_each_export_gives_the_same_ticket(read, text):
    (ticket,), notes, _ = read(text)
    assert ticket[:4] == (at("2024-05-13 14:05"), at("2024-05-13 15:30"), ("pump",), "Hot")
    assert len(notes) == 1


def test_only_times_without_a_zone_are_in_the_given_one(read):
    tickets, *_ = read("start\n2024-05-13 16:05\n2024-05-13T14:05Z", timezone="Europe/Rome")
    assert [ticket.start for ticket in tickets] == [at("2024-05-13 14:05")] * 2


def test_a_date_alone_is_the_whole_day(read):
    tickets, notes, _ = read("start,end\n2024-05-13,\n2024-05-14,2024-05-15\n2024-05-20 00:00,")
    assert [ticket.end for ticket in tickets] == [at("2024-05-14"), at("2024-05-16"), None]
    assert "2 tickets (lines 2, 3) had no time of day" in notes[-1]


def test_dates_that_fit_either_order_need_the_option_unless_another_settles_it(read):
    text = "opened,resolved\n01/02/2024 10:00,\n02/02/2024 10:00,"
    with pytest.raises(InputError, match=r"t.csv: a date like 01/02/2024 .* --date-order"):
        read(text)
    assert read(text, date_order="mdy").tickets[0].start == at("2024-01-02 10:00")
    assert read(text + "13/02/2024 10:00").tickets[0].start == at("2024-02-01 10:00")


def test_unreadable_times_are_told_by_their_lines(read):
    text = "start,end\n2024-05-13 10:00,ongoing\nsoon,\n2024-05-14 10:00,2024-05-14 09:00"
    tickets, (_, starts, ends), _ = read(text)
    assert [(ticket.line, ticket.end) for ticket in tickets] == [(2, None), (4, None)]
    assert starts.startswith("1 ticket (line 3) had no start")
    assert ends.startswith("2 tickets (lines 2, 4) had an end")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no column says when"),
        ("PK\x03\x04\0\0", "must be CSV"),
        ("start,end\n", "no ticket has a date in 'start'"),
        ("start\nlast Tuesday", "such as 'last Tuesday'"),
        ('start,title\n2024-05-13,"open\n2024-05-14,b', "line 2 is not valid CSV"),
        ("title,start\nhot, and loud,2024-05-13", "line 2 has more cells"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)
