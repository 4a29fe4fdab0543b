"""Reads a date as people write it, and gives none where the day and the month could be swapped."""

import re
from datetime import date

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*")
_GAP = r"[\s,./-]+"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_YEAR = r"(?P<year>\d{4})(?!\d)"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}(?:{_GAP}|年)(?P<month>\d{{1,2}}|[a-z]{{3,9}})(?:{_GAP}|月){_DAY}(?!\d)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?!\d)",
        rf"{_DAY}(?: of)?(?:{_GAP})?{_MONTH_NAME}(?:{_GAP})?{_YEAR}",
        rf"{_MONTH_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(rf"(\d{{1,2}}){_GAP}(\d{{1,2}}){_GAP}{_YEAR}")


def read_date(text: str) -> date | None:
    """The day that `text` opens with. A time after it is ignored."""
    text = _WEEKDAY.sub("", text.strip().lower())
    for form in _FORMS:
        if found := form.match(text):
            return _day(int(found["year"]), _month(found["month"]), int(found["day"]))
    if found := _EITHER_ORDER.match(text):
        first, second, year = map(int, found.groups())
        readings = {_day(year, first, second), _day(year, second, first)} - {None}
        return readings.pop() if len(readings) == 1 else None
    return None


def _month(written: str) -> int:
    if written.isdigit():
        return int(written)
    return next((number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(written)), 0)


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
