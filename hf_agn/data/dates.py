"""Reading a column of dates as people write them. One order of day and month holds for all."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from hf_agn.data.cells import Formatted, cell_text
from hf_agn.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")
# Three numbers, of which the first is no year of four digits.
IN_DOUBT = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
NUMBER = re.compile(r"\d+(\.\d+)?")
NO_YEAR = datetime.datetime(4, 1, 1)
EXCEL_EPOCH = datetime.datetime(1899, 12, 30, tzinfo=datetime.UTC)
# Excel's days from 1954 to 2119, and the seconds since 1970 that have nine digits or more.
EXCEL_DAYS, FEWEST_SECONDS, MOST_SECONDS = range(20_000, 80_000), 10**8, 10**10


class AmbiguousDates(InputError):
    """They are dates, but their order is not known."""


def date_text(cell: object) -> str:
    """A workbook's or a frame's own dates come out in ISO form."""
    value = cell.value if isinstance(cell, Formatted) else cell
    return cell_text(value).strip()


def _order(texts: Iterable[str], place: str) -> str:
    """A number over 12 is a day, and shows the order."""
    shown_by: dict[str, str] = {}
    for text in texts:
        if found := IN_DOUBT.search(text):
            first, second = int(found[1]), int(found[3])
            if first != second:
                shown_by.setdefault("dmy" if first > 12 else "mdy" if second > 12 else "", text)
    if "dmy" in shown_by and "mdy" in shown_by:
        raise AmbiguousDates(
            f'{place} has both "{shown_by["dmy"]}" and "{shown_by["mdy"]}". Write all the dates in '
            "one order."
        )
    if shown_by.keys() == {""}:
        raise AmbiguousDates(
            f'{place} has dates such as "{shown_by[""]}", where day and month could be either way '
            "round. Give --date-order dmy or --date-order mdy."
        )
    return "mdy" if "mdy" in shown_by else "dmy"


def _from_number(number: float) -> datetime.datetime:
    if int(number) in EXCEL_DAYS:
        return EXCEL_EPOCH + datetime.timedelta(days=number)
    if number < FEWEST_SECONDS:
        raise ValueError("too small for a date")
    while number > MOST_SECONDS:  # milliseconds, or finer
        number /= 1000
    return datetime.datetime.fromtimestamp(number, datetime.UTC)


def _parse(text: str, order: str) -> datetime.datetime:
    """Raise a `ValueError` for what is no date."""
    with suppress(ValueError):
        if not NUMBER.fullmatch(text) or len(text) == len("20250131"):
            return datetime.datetime.fromisoformat(text)
    if NUMBER.fullmatch(text):
        return _from_number(float(text))
    from dateutil import parser

    found = IN_DOUBT.search(text)
    date: datetime.datetime = parser.parse(
        re.sub(r"[年月]", "/", text).replace("日", " "),
        default=NO_YEAR,
        dayfirst=found is not None and order == "dmy",
        yearfirst=found is not None and order == "ymd",
        tzinfos=lambda name, offset: offset or 0,
    )
    if date.year == NO_YEAR.year:
        raise ValueError("no year")
    if found and date.month != int(found[1 if order == "mdy" else 3]):
        raise ValueError("not in that order")
    return date


def read_dates(texts: Iterable[str], order: str | None, place: str) -> dict[str, datetime.datetime]:
    """The date of each text that is not empty. One without a zone counts as UTC."""
    if order not in (None, *ORDERS):
        raise InputError(f'--date-order is "{order}". Give dmy, mdy or ymd.')
    distinct = list(dict.fromkeys(filter(None, texts)))
    order, dates = order or _order(distinct, place), {}
    for text in distinct:
        try:
            date = _parse(text, order)
        except (ValueError, OverflowError, OSError) as error:
            in_order = f" in the order {order}" if IN_DOUBT.search(text) else ""
            raise InputError(
                f'{place} has "{text[:60]}", which is not a date{in_order}. Write it as 2025-01-31.'
            ) from error
        dates[text] = date if date.tzinfo else date.replace(tzinfo=datetime.UTC)
    return dates


def as_months(texts: list[str], order: str | None, place: str) -> list[str]:
    """Each text's month if they are all dates, or else the texts. Plain numbers are no dates."""
    if all(NUMBER.fullmatch(text) or not text for text in texts):
        return texts
    try:
        dates = read_dates(texts, order, place)
    except InputError as error:
        if isinstance(error, AmbiguousDates) or order is not None:
            raise
        return texts
    return [text and f"{dates[text]:%Y-%m}" for text in texts]
