"""Recognise the file formats that have no reader, and say what to save them as instead."""

import re

from hf_agn.errors import InputError

AS_TABLE = "Save its rows as CSV or JSON Lines, with a column for the text and one for the label."
UNPACK = "Unpack it, or pack it again as .zip or .gz."
AS_MAIL = "Save its messages as .eml files, or export them as mbox."

# Each kind of file is a pair: what it is, and what to do about it.
ARFF = "a Weka ARFF file", f"{AS_TABLE} Weka's Explorer can save CSV."
XML = "an XML file", AS_TABLE
HTML = "an HTML page", AS_TABLE
DIALOGFLOW = (
    "a Dialogflow agent",
    "Save its training phrases as CSV or JSON Lines, with a column for the text and one for the "
    "intent.",
)
UNSUPPORTED_SUFFIXES = {
    ".arff": ARFF,
    ".xml": XML,
    **dict.fromkeys([".html", ".htm"], HTML),
    **dict.fromkeys([".ods", ".numbers", ".xlsb"], ("a spreadsheet", "Save it as .xlsx or CSV.")),
    **dict.fromkeys([".doc", ".docx", ".odt", ".rtf"], ("a word processor's document", AS_TABLE)),
    **dict.fromkeys([".msg", ".pst", ".ost", ".olm"], ("mail in Outlook's own format", AS_MAIL)),
    **dict.fromkeys([".db", ".sqlite", ".sqlite3", ".mdb", ".accdb"], ("a database", AS_TABLE)),
    **dict.fromkeys(
        [".sav", ".dta", ".sas7bdat", ".rds", ".rdata"], ("a statistics program's file", AS_TABLE)
    ),
    **dict.fromkeys([".pkl", ".pickle"], ("a pickle, which could run code", AS_TABLE)),
    **dict.fromkeys(
        [".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst"],
        ("an archive of a kind that is not read", UNPACK),
    ),
    ".spacy": ("a spaCy DocBin", AS_TABLE),
    ".sql": ("a database's dump", AS_TABLE),
}
# Whatever the file is called, by its first bytes.
BY_CONTENT = {
    rb"%PDF-": ("a PDF, not a text file", AS_TABLE),
    rb"PK\x03\x04": ("a workbook or an archive", "Its name should end in .xlsx or .zip."),
    rb"PAR1\x15": ("Parquet", "Its name should end in .parquet."),
    rb"\xd0\xcf\x11\xe0": ("an old Office document", "Save it as .xlsx or CSV."),
    rb"SQLite format 3\0": UNSUPPORTED_SUFFIXES[".sqlite"],
    rb"\{\\rtf\d": UNSUPPORTED_SUFFIXES[".rtf"],
}
# The same for text, where rows are expected. One text of a folder may well start like this.
BY_FIRST_LINES = {
    r"\s*<\?xml\s+version": XML,
    r"(?i)(?:[ \t]*(?:%[^\r\n]*)?[\r\n])*+@relation\s[^\r\n]*[\r\n]": ARFF,
}


def refusal(name: str, kind: tuple[str, str]) -> InputError:
    """Return the `InputError` for the file `name`, whose format cannot be read.

    `kind` is a description and advice, such as `("a spreadsheet", "Save it as .xlsx or CSV.")`.
    """
    what, advice = kind
    return InputError(f"{name} is {what}. {advice}")


def check_suffix(suffix: str, name: str) -> None:
    """Refuse the file `name` if its extension is that of an unsupported format."""
    if suffix in UNSUPPORTED_SUFFIXES:
        raise refusal(name, UNSUPPORTED_SUFFIXES[suffix])


def check_first_bytes(head: bytes, name: str) -> None:
    """Refuse the file `name` if it starts with the signature of a format such as PDF."""
    for pattern, kind in BY_CONTENT.items():
        if re.match(pattern, head):
            raise refusal(name, kind)


def check_first_lines(lines: list[str], name: str) -> None:
    """Refuse the file `name` if its first lines show it to be XML or ARFF."""
    start = "".join(lines)
    for pattern, kind in BY_FIRST_LINES.items():
        if re.match(pattern, start):
            raise refusal(name, kind)
