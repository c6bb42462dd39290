"""Make up a new helpdesk's inbox, for docs/guides/first-day.md. No ticket here is real.

`python first_day.py` writes the files. `python first_day.py SHEET` fills in a review sheet, as the
team would.
"""

import csv
import sys

import openpyxl
from helpdesk import tickets

DESCRIPTIONS = {
    "billing": "Charges, payments, invoices and receipts",
    "delivery": "Parcels that are late, lost or damaged",
    "account": "Signing in and passwords",
    "vouchers": "Gift vouchers, coupons and discount codes",
}


def labelled(seed, count):
    rows = tickets(seed, count, 1, 28, True)
    return [row | {"queue": row["queue"].split(" > ")[0]} for row in rows]


INBOX = labelled(5, 400)


def write(name, columns, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def write_files():
    write("inbox.csv", ["id", "message"], INBOX)
    write(
        "later.csv",
        ["id", "message", "label"],
        [r | {"label": r["queue"]} for r in labelled(6, 150)],
    )
    queues = [{"name": name, "description": text} for name, text in DESCRIPTIONS.items()]
    write("queues.csv", ["name", "description"], queues)


def fill_in(path):
    queue_of = {row["id"]: row["queue"] for row in INBOX}
    workbook = openpyxl.load_workbook(path)
    header, *rows = workbook.active.iter_rows()
    decision = [cell.value for cell in header].index("decision")
    for row in rows:
        row[decision].value = queue_of[row[0].value]
    workbook.save(path)


if __name__ == "__main__":
    if sys.argv[1:]:
        fill_in(sys.argv[1])
    else:
        write_files()
