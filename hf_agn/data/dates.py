"""Parsing a column of dates as people write them, with one order of day and month for all."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from hf_agn.data.cells import Formatted, cell_text
from hf_agn.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")
# Three numbers, of which the first is no year of four digits.
AMBIGUOUS_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?!\d)")
SPACED = re.compile(r"^(\d\d?) (\d\d?) (\d\d|\d{4})(?![\d:])")
# The year, the month and the day, each followed by its name in Chinese, Japanese or Korean.
NAMED_PARTS = re.compile(r"(\d+)\s*[年년]\s*(\d+)\s*[月월]\s*(\d+)\s*[日일]?")
# dateutil reads GMT+2 as POSIX does, two hours behind. JavaScript and people mean two ahead.
OFFSET = re.compile(r"(?i)\(?(?:GMT|UTC) ?([+\u2212-]) ?(\d\d?)(?::?(\d\d))?(?!\d)\)?(?: *\(.*\))?")
# The hours ahead of UTC: the names of RFC 5322, and others that have one usual meaning.
ZONES = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1},
    **{"CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8},
    **{"JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
}
UNKNOWN_ZONE = "unknown "
NUMBER = re.compile(r"\d+(\.\d+)?")
NO_YEAR = datetime.datetime(4, 1, 1)  # fills in what a date lacks, so a missing year shows
EXCEL_EPOCH = datetime.datetime(1899, 12, 30, tzinfo=datetime.UTC)
# Excel's days from 1954 to 2119, and the seconds since 1970 that have nine or ten digits.
# Round numbers, set by hand to keep the two kinds of number apart.
EXCEL_DAYS = range(20_000, 80_000)
MIN_TIMESTAMP = 10**8
MAX_TIMESTAMP = 10**10


class AmbiguousDates(InputError):
    """Raised for dates whose order of day, month and year, or whose time zone, is unclear."""


def date_text(cell: object) -> str:
    """Convert a cell to text. A workbook's or a frame's own dates come out in ISO form."""
    value = cell.value if isinstance(cell, Formatted) else cell
    return cell_text(value).strip()


def _normalized(text: str) -> str:
    """Rewrite the forms of date that dateutil lacks or misreads.

    `GMT+2` becomes `+0200`, `31 1 2025` becomes `31/1/2025`, and a Chinese, Japanese or Korean date
    becomes year/month/day.
    """

    def offset(found: re.Match[str]) -> str:
        """Rewrite a matched time zone as `+HHMM`: `GMT+2` gives ` +0200`."""
        sign = "+" if found[1] == "+" else "-"
        return f" {sign}{found[2]:0>2}{found[3] or '00'}"

    def year_first(found: re.Match[str]) -> str:
        """Rewrite a matched Chinese, Japanese or Korean date in the form `2025/1/31`."""
        year = found[1] if len(found[1]) > 2 else f"20{found[1]:0>2}"
        return f"{year}/{found[2]}/{found[3]} "

    text = NAMED_PARTS.sub(year_first, OFFSET.sub(offset, text))
    return re.sub("[年月]", "/", SPACED.sub(r"\1/\2/\3", text))


def _readings(text: str) -> dict[str, tuple[int, int, int]] | None:
    """Read a date such as `03/04/25` in each of the orders "dmy", "mdy" and "ymd".

    Returns:
        `(year, month, day)` by order, for the orders that give a plausible date. `None` if the text
        has no three numbers whose order could be ambiguous.
    """
    found = AMBIGUOUS_DATE.search(_normalized(text))
    if found is None:
        return None
    readings = {}
    for order in ORDERS:
        parts = dict(zip(order, found.group(1, 3, 4), strict=True))
        year, month, day = (int(parts[letter]) for letter in "ymd")
        if len(parts["y"]) > 1 and len(parts["d"]) < 3 and 0 < month < 13 and 0 < day < 32:
            readings[order] = year, month, day
    return readings


def _infer_order(texts: Iterable[str], place: str) -> str:
    """Return the order of day, month and year ("dmy", "mdy" or "ymd") that fits all the dates.

    Raise an error if none fits, or if several fit and give different dates. `place` names the
    column in that error.
    """
    readings = {text: found for text in texts if (found := _readings(text))}
    orders = list(ORDERS)
    shown_by = ""  # the last text that ruled an order out
    for text, found in readings.items():
        left = [order for order in orders if order in found]
        if not left:
            raise AmbiguousDates(
                f'{place} has both "{shown_by}" and "{text}". Write all the dates in one order.'
            )
        if left != orders:
            orders = left
            shown_by = text
    for text, found in readings.items():
        if len({found[order] for order in orders}) > 1:
            ambiguity = "the year could be first or last"
            if "ymd" not in orders:
                ambiguity = "day and month could be either way round"
            flags = " or ".join(f"--date-order {order}" for order in orders)
            raise AmbiguousDates(
                f'{place} has dates such as "{text}", where {ambiguity}. Give {flags}.'
            )
    return orders[0]


def _zone(name: str | None, offset: int | None) -> datetime.tzinfo | None:
    """Return the time zone for an offset in seconds, or else for a name such as CET, or `None`.

    A name that is unknown, or has several meanings as IST does, gives a zone at UTC that is called
    "unknown IST", so that it can be reported later.
    """
    if offset is not None:
        return datetime.timezone(datetime.timedelta(seconds=offset))
    if name is None:
        return None
    if name in ZONES:
        return datetime.timezone(datetime.timedelta(hours=ZONES[name]))
    return datetime.timezone(datetime.timedelta(0), UNKNOWN_ZONE + name)


def _check_zones(dates: dict[str, datetime.datetime], place: str) -> None:
    """Raise an error if a date in an unknown time zone is among dates in other zones.

    An unknown zone does no harm if every date has it, since their order stays the same.
    """
    text_of_zone = {str(date.tzname()): text for text, date in dates.items()}
    for zone, text in text_of_zone.items():
        if zone.startswith(UNKNOWN_ZONE) and len(text_of_zone) > 1:
            raise AmbiguousDates(
                f'{place} has "{text}" among dates of other time zones, and it is not known which '
                f"zone {zone.removeprefix(UNKNOWN_ZONE)} is. Write it as an offset, such as +05:30."
            )


def _from_number(number: float) -> datetime.datetime:
    """Read a number as an Excel day, or as a Unix timestamp in seconds or a finer unit."""
    if int(number) in EXCEL_DAYS:
        return EXCEL_EPOCH + datetime.timedelta(days=number)
    if number < MIN_TIMESTAMP:
        raise ValueError("too small for a date")
    while number > MAX_TIMESTAMP:  # milliseconds, or finer
        number /= 1000
    return datetime.datetime.fromtimestamp(number, datetime.UTC)


def _parse(text: str, order: str) -> datetime.datetime:
    """Parse one date, or raise a `ValueError`. `order` ("dmy", "mdy" or "ymd") settles 03/04/25."""
    with suppress(ValueError):
        if not NUMBER.fullmatch(text) or len(text) == len("20250131"):
            return datetime.datetime.fromisoformat(text)
    if NUMBER.fullmatch(text):
        return _from_number(float(text))
    from dateutil import parser

    text = _normalized(text)
    readings = _readings(text)
    if readings is not None and order not in readings:
        raise ValueError("not in that order")
    date: datetime.datetime = parser.parse(
        text,
        default=NO_YEAR,
        dayfirst=readings is not None and order == "dmy",
        yearfirst=order == "ymd",
        tzinfos=_zone,
    )
    if date.year == NO_YEAR.year:
        raise ValueError("no year")
    if readings is not None and (date.month, date.day) != readings[order][1:]:
        raise ValueError("not in that order")
    return date


def read_dates(texts: Iterable[str], order: str | None, place: str) -> dict[str, datetime.datetime]:
    """Parse a column of dates. A date without a time zone counts as UTC.

    Args:
        order: "dmy", "mdy" or "ymd", or `None` to infer it from all the texts.
        place: Names the column in an error.

    Returns:
        The date of each distinct text that is not empty.
    """
    if order not in (None, *ORDERS):
        raise InputError(f'--date-order is "{order}". Give dmy, mdy or ymd.')
    distinct = list(dict.fromkeys(filter(None, texts)))
    order = order or _infer_order(distinct, place)
    dates = {}
    for text in distinct:
        try:
            date = _parse(text, order)
        except (ValueError, OverflowError, OSError) as error:
            in_order = f" in the order {order}" if AMBIGUOUS_DATE.search(text) else ""
            raise InputError(
                f'{place} has "{text[:60]}", which is not a date{in_order}. Write it as 2025-01-31.'
            ) from error
        dates[text] = date if date.tzinfo else date.replace(tzinfo=datetime.UTC)
    _check_zones(dates, place)
    return dates


def as_months(texts: list[str], order: str | None, place: str) -> list[str]:
    """Replace each text by its month, such as "2025-01", if all of them are dates.

    Otherwise the texts are returned unchanged. A column of plain numbers is not taken for dates.

    Args:
        order: "dmy", "mdy" or "ymd", or `None` to infer it. If it is given, a text that is not a
            date is an error.
        place: Names the column in an error.
    """
    if all(NUMBER.fullmatch(text) or not text for text in texts):
        return texts
    try:
        dates = read_dates(texts, order, place)
    except InputError as error:
        if isinstance(error, AmbiguousDates) or order is not None:
            raise
        return texts
    return [text and f"{dates[text]:%Y-%m}" for text in texts]
