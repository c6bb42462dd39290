"""Make up a small helpdesk's exports, for docs/guides/weekly.md. No ticket here is real.

`python helpdesk.py` writes the files. `python helpdesk.py SHEET` fills in a review sheet, as the
team would.
"""

import csv
import datetime
import random
import sys

import openpyxl

PROBLEMS = {
    "billing > charges": (
        "I was charged twice for {thing}|there is a fee on my card that I do not recognise|"
        "the price of {thing} was higher than on the page|you took the payment two times"
    ),
    "billing > invoices": (
        "I need an invoice for {thing}|the receipt has the wrong company name|"
        "the tax number is missing from my invoice|I never got a receipt for {thing}"
    ),
    "delivery > late": (
        "{thing} has still not arrived|the tracking page has not moved for days|"
        "the courier never came with {thing}|my parcel is a week overdue"
    ),
    "delivery > damaged": (
        "{thing} arrived in pieces|the box was crushed and wet|"
        "there is a deep scratch on {thing}|the parcel was torn open when it came"
    ),
    "account": (
        "I cannot sign in any more|the password reset link does not work|"
        "my account is locked|I want to change the address that I log in with"
    ),
    "vouchers": (
        "my voucher code is refused at the checkout|the gift voucher shows no balance|"
        "I cannot redeem the coupon from your newsletter|the discount coupon expired too early"
    ),
}
NEW_TOPIC = "vouchers"
THINGS = ["the lamp", "my order", "the chair", "the kettle", "the two mugs", "the desk", "the rug"]
OPENINGS = ["", "Hello, ", "Hi there, ", "Good morning, ", "Sorry to bother you, but ", "Again "]
PLEAS = ["Please help.", "Can you look into it?", "What can I do?", "This is urgent.", "Any news?"]
DAYS = ["today", "since Monday", "this week", "as I just saw", "which is annoying", "unfortunately"]


def problem(chance, queue):
    return chance.choice(PROBLEMS[queue].split("|")).format(thing=chance.choice(THINGS))


def ticket(chance, queues):
    """An e-mail often quotes an earlier one, about something else."""
    queue, channel = chance.choice(queues), chance.choice(["e-mail", "e-mail", "chat"])
    text = f"{chance.choice(OPENINGS)}{problem(chance, queue)}, {chance.choice(DAYS)}. "
    text += chance.choice(PLEAS)
    if channel == "e-mail":
        text += f"\n\nKind regards,\nCustomer {chance.choice('ABCDEFGH')}"
        if chance.random() < 0.6:
            earlier = problem(chance, chance.choice([q for q in queues if q != NEW_TOPIC]))
            text += f"\n\nOn 2 March 2026, you wrote:\n> You told us: {earlier}.\n> Is it solved?"
    return {"channel": channel, "message": text, "queue": queue}


def tickets(seed, count, first_day, days, has_new_topic):
    chance = random.Random(seed)
    queues = [queue for queue in PROBLEMS if has_new_topic or queue != NEW_TOPIC]
    for number in range(count):
        day = datetime.date(2026, 3, first_day + days * number // count)
        yield {"id": f"T{seed}{number:03}", "created": f"{day:%d/%m/%Y}", **ticket(chance, queues)}


def exports():
    return {
        "history.csv": list(tickets(1, 400, 1, 15, False)),
        "week-1.csv": list(tickets(2, 150, 16, 7, False)),
        "inbox.csv": list(tickets(3, 200, 23, 4, True)),
        "week-2.csv": list(tickets(4, 150, 27, 3, True)),
    }


def write_exports():
    for name, rows in exports().items():
        if name == "history.csv":  # Some tickets went to the wrong queue.
            for row in rows[5::50]:
                row["queue"] = "account" if row["queue"] != "account" else "delivery > late"
        columns = [column for column in rows[0] if (name, column) != ("inbox.csv", "queue")]
        with open(name, "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)


def fill_in(path):
    queue_of = {row["id"]: row["queue"] for rows in exports().values() for row in rows}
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
        write_exports()
