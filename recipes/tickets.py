"""Make up a shop's tickets with priorities, for docs/guides/tickets.md. No ticket here is real.

A ticket's priority follows from its problem, and rises with a large amount and with a phone call.
"""

import csv
import random

PRIORITIES = ["low", "medium", "high", "urgent"]
# Subjects and their problems, from the least pressing to the most.
PROBLEMS = [
    {
        "Question": "do you sell {thing} in another colour|how do I clean {thing}",
        "Invoice": "I need a copy of the invoice for {thing}|the receipt lacks my tax number",
    },
    {
        "Delivery": "{thing} is three days late|the tracking page for {thing} has not moved",
        "Return": "I want to send {thing} back|{thing} came with a scratch",
    },
    {
        "Payment": "I was charged twice for {thing}|the refund for {thing} never reached me",
        "Account": "somebody else ordered {thing} with my card|my account was taken over",
    },
]
THINGS = ["the lamp", "the chair", "the kettle", "the sofa", "the desk", "the rug", "the mirror"]
OPENINGS = ["Hello,", "Hi,", "Good morning,", "Dear team,", "Sorry to bother you, but", "Well,"]
ASIDES = [
    "I ordered last week.",
    "I am a regular customer.",
    "It was a present.",
    "I wrote before.",
]
PLEAS = ["Please help.", "Can you look into it?", "What can I do?", "Let me know.", "Any news?"]
FILES = {"tickets.csv": 600, "april.csv": 400}


def ticket(chance):
    level = chance.randrange(len(PROBLEMS))
    subject = chance.choice(list(PROBLEMS[level]))
    problem = chance.choice(PROBLEMS[level][subject].split("|")).format(thing=chance.choice(THINGS))
    body = f"{chance.choice(OPENINGS)} {problem}. {chance.choice(ASIDES)} {chance.choice(PLEAS)}"
    channel = chance.choice(["e-mail", "chat", "web form", "phone"])
    amount = chance.uniform(600, 2000) if chance.random() < 0.3 else chance.uniform(5, 300)
    level += (amount > 500) + (channel == "phone")
    if chance.random() < 0.1:  # People do not always agree.
        level += chance.choice([-1, 1])
    return {
        "subject": subject,
        "body": body,
        "channel": channel,
        "amount": f"{amount:.2f}",
        "priority": PRIORITIES[min(max(level, 0), len(PRIORITIES) - 1)],
    }


def main():
    chance = random.Random(0)
    for name, count in FILES.items():
        rows = [ticket(chance) for _ in range(count)]
        with open(name, "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
