"""Reads a moment as people write it, and refuses one that could mean two things."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from tenants.dates import read_date
from tenants.errors import Invalid
from tenants.inputs import shown

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(
    r"(\d{1,6}(?:\.\d{1,6})?|an? |(?<=last )|(?<=past )) ?"
    r"(seconds?|secs?|minutes?|mins?|hours?|hrs?|days?|weeks?|[smhdw])(?![a-z])"
)
_AROUND_SPANS = re.compile(r"(?:the )?(?:last|past|-)?(?: |,|and)*(?:ago)?")
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|,? (?:at )?)(?P<hour>\d{1,2})(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z]{1,5})?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?$"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIVERSAL = ("z", "utc", "gmt")
# A caller's clock may be this far ahead of the database's.
_SKEW = timedelta(minutes=1)
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)


def read_moment(field: str, written: str, now: datetime, zone: tzinfo, *, closing: bool = False) -> datetime:
    """A time with no zone is in `zone`. A day alone is its start, or its end if it is `closing` a period."""
    text = " ".join(written.lower().split())
    try:
        moment = _span_ago(text, now) or _day_and_time(text, now.astimezone(zone), closing)
        if moment:
            return max(moment, _EARLIEST).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid(
        f"`{field}` is `{shown(written)}`, which is not one clear time. Write it as `2026-03-01 14:30`, "
        f"`1 March 2026`, `yesterday` or `2h`. A time is in {zone} unless it ends in `Z` or an offset."
    )


def read_as_of(written: str, now: datetime, zone: tzinfo) -> datetime:
    """A moment to look back from. A day alone is its end."""
    if read_moment("as_of", written, now, zone) > now + _SKEW:
        raise Invalid("`as_of` is in the future. Give a time that has passed, or leave it out for now.")
    return read_moment("as_of", written, now, zone, closing=True)


def exactly(moment: datetime | None) -> str | None:
    """As `read_moment` reads it back, so that `2h` means the same for a preview and for its rollback."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z") if moment else None


def _span_ago(text: str, now: datetime) -> datetime | None:
    if text == "now":
        return now
    spans = _SPAN.findall(text)
    if not spans or not _AROUND_SPANS.fullmatch(_SPAN.sub("", text)):
        return None
    for number, unit in spans:
        now -= timedelta(**{_UNITS[unit[0]]: float(number) if number[:1].isdigit() else 1})
    return now.replace(microsecond=0)


def _day_and_time(text: str, now: datetime, closing: bool) -> datetime | None:
    clock = _CLOCK.search(text)
    day = _day(text[: clock.start()] or "today" if clock else text, now.date())
    if day is None:
        return None
    if clock is None:
        return datetime.combine(day, time.max if closing else time.min, now.tzinfo)
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (clock["half"] == "p")
    fraction = int((clock["fraction"] or "").ljust(6, "0")[:6])
    local = datetime.combine(day, time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), fraction))
    return _in_zone(local.replace(tzinfo=now.tzinfo, fold=int(closing)), clock)


def _in_zone(local: datetime, clock: re.Match[str]) -> datetime | None:
    if clock["zone"] in _UNIVERSAL or (clock["sign"] and not clock["zone"]):
        offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
        return local.replace(tzinfo=timezone(-offset if clock["sign"] == "-" else offset))
    if not clock["zone"]:
        return local
    # An abbreviation such as `CST` means several zones, so only the tenant's own is understood.
    readings = [] if clock["sign"] else [local.replace(fold=fold) for fold in (0, 1)]
    return next((each for each in readings if (each.tzname() or "").lower() == clock["zone"]), None)


def _day(text: str, today: date) -> date | None:
    if text in ("today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    name = text.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            return today - timedelta(days=(today.weekday() - number) % 7 or 7 * (name != text))
    # A date is read from the start of a text, so its last character must matter or something trails it.
    day = read_date(text)
    return day if read_date(text.removesuffix("日")[:-1]) != day else None
