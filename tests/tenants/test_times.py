from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants.errors import Invalid
from tenants.times import exactly, read_moment

# A Wednesday, at 13:00 in Berlin.
NOW, BERLIN = datetime(2026, 3, 11, 12, 0, tzinfo=UTC), ZoneInfo("Europe/Berlin")
SPELLINGS = {
    "2026-03-11T10:00:00Z": [
        "2h",
        "2 hours ago",
        "-2h",
        "last 2 hours",
        "120 min",
        "1h 60m",
        "11:00",
        "11am",
    ],
    "2026-03-11T11:00:00Z": ["an hour ago", "the last hour", "12 pm", "today at 12:00"],
    "2026-03-11T10:30:00Z": ["1.5h", "1h30m", "1 hour and 30 minutes ago"],
    "2026-03-09T23:00:00Z": ["yesterday", " Yesterday ", "tuesday", "last Tue", "yesterday 12am"],
    "2026-03-03T23:00:00Z": ["last wednesday"],
    "2026-02-28T23:00:00Z": ["2026-03-01", "2026-3-1", "1 March 2026", "March 1st, 2026", "2026年3月1日"],
    "2026-03-01T13:30:00Z": [
        *("2026-03-01 14:30", "2026-03-01T13:30:00Z", "2026-03-01T08:30-05:00", "2026/03/01 2:30 PM"),
        *("1 Mar 2026, 14:30 CET", "Sun, 01 Mar 2026 13:30:00 GMT", "2026-03-01 19:00 +0530"),
        "2026-03-01 15:30 UTC+2",
    ],
    "2026-02-12T23:00:00Z": ["13/02/2026", "02/13/2026", "13.2.2026"],
    "2025-10-26T01:30:00Z": ["26 Oct 2025, 02:30 CET"],
    "2026-03-01T13:30:00.250000Z": ["2026-03-01T13:30:00.25Z"],
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_a_time_is_read_as_people_write_it(meant):
    read = {text: exactly(read_moment("since", text, NOW, BERLIN)) for text in SPELLINGS[meant]}
    assert read == dict.fromkeys(SPELLINGS[meant], meant)


def test_a_day_that_closes_a_period_is_included_whole():
    assert (
        exactly(read_moment("until", "2026-03-01", NOW, BERLIN, closing=True))
        == "2026-03-01T22:59:59.999999Z"
    )


@pytest.mark.parametrize(
    "text",
    [
        *("01/02/2026", "2026", "5", "2026-02-30", "2026-03-01 25:00", "2026-03-01 14", "14:00 PST"),
        *("3 months", "in 2 hours", "2026-03-01 or so", "13pm", "soon", "2026-03-01 10:00 +99", "999999w"),
    ],
)
def test_a_time_that_is_not_one_clear_moment_is_refused_by_name(text):
    with pytest.raises(Invalid, match=r"`since` is .* Europe/Berlin"):
        read_moment("since", text, NOW, BERLIN)


@settings(derandomize=True, deadline=None)
@given(st.timedeltas(timedelta(days=-20_000), timedelta(days=20_000)).map(NOW.__add__))
def test_a_moment_reads_back_exactly(moment):
    assert read_moment("since", exactly(moment), NOW, BERLIN, closing=True) == moment
