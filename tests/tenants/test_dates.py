from datetime import date

import pytest

from tenants.dates import read_date


@pytest.mark.parametrize(
    "text",
    [
        *["2026-3-14", "2026/03/14", "20260314", "2026年3月14日", "2026-03-14T23:30:00-08:00", "14.03.2026"],
        *["3/14/2026", "14 March 2026", "14-Mar-2026", "14th of March, 2026", "Saturday, Mar. 14, 2026"],
    ],
)
def test_a_date_with_one_meaning_is_read(text):
    assert read_date(text) == date(2026, 3, 14)


def test_the_order_does_not_matter_when_day_and_month_are_equal():
    assert read_date("03/03/2026") == date(2026, 3, 3)


@pytest.mark.parametrize(
    "text", ["01/02/2026", "1.2.2026", "14/03/26", "March 2026", "2026-02-30", "soon", ""]
)
def test_an_ambiguous_or_impossible_date_is_not_guessed(text):
    assert read_date(text) is None
