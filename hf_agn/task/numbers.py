"""Reading a number as people and spreadsheets write it."""

import re

_CURRENCY = (
    r"(?:[a-z]{0,2}\$|[\u00a2-\u00a5\u20a0-\u20bf]|eur|usd|gbp|chf|jpy|cny|inr|brl|mxn|cad|aud|"
    r"sek|nok|dkk|pln|czk|kr\.?|z\u0142)?"
)
_SIGN = r"[-+\u2212]?"
# Digits, which may be grouped by a comma, a point, a space or an apostrophe.
WRITTEN_NUMBER = re.compile(
    rf"({_SIGN}|\((?=.*\)$)){_CURRENCY}({_SIGN})([.,]?[0-9][0-9.,]{{0,40}})(e[-+]?[0-9]{{1,2}})?"
    rf"(?:(%)|{_CURRENCY})\)?"
)
GROUPING = re.compile(r"[\s_'\u2019]")
GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([.,])[0-9]{2,3})*([.,])[0-9]{3}")


def _parts(written: str) -> re.Match[str] | None:
    """Match a number's two places for a sign, digits, exponent and percent sign, if it is one."""
    return WRITTEN_NUMBER.fullmatch(GROUPING.sub("", written.lower()))


def decimal_mark(written: str) -> str | None:
    """Return the decimal mark that a number shows: "." for `1,234.5`, and "," for `1.234.000`.

    It is `None` for no number, for one without marks, and for `1,234`, which can be read both ways.
    """
    parts = _parts(written)
    marks = re.findall("[.,]", parts[3]) if parts else []
    if parts is None or not marks:
        return None
    if len(set(marks)) == 2 or not GROUPED.fullmatch(parts[3]):
        return str(marks[-1])
    return None if len(marks) == 1 else {".": ",", ",": "."}[marks[0]]


def parse_number(written: str, usual_mark: str = ".") -> float | None:
    """Return the value of `650.00`, `1.234,50 €`, `-$3` or the like, or `None` for anything else.

    As in a spreadsheet, `5%` is 0.05 and `(80)` is -80.
    `usual_mark` is the decimal mark to assume where the number itself shows none.
    """
    parts = _parts(written)
    if parts is None:
        return None
    whole, _, fraction = parts[3].partition(decimal_mark(written) or usual_mark)
    if not (whole.isdecimal() or GROUPED.fullmatch(whole) or not whole):
        return None
    if fraction and not fraction.isdecimal():  # a date or a version
        return None
    value = float(f"0{re.sub('[.,]', '', whole)}.{fraction}0{parts[4] or ''}")
    if parts[5]:
        value = float(f"{value / 100:.15g}")
    return -value if (parts[1] + parts[2]).strip("+") else value
