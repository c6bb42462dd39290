"""Measure what cleaning gains on replies and costs on wrapped messages: results/cleaning.md.

Two `fast` models learn banking77's rows as made-up e-mails, half of which quote another text. One
has no flag, and the other `--clean none`. Both then answer the test rows in each wrapping.
"""

import random
from pathlib import Path

from public_sets import RESULTS, as_rows, read, shuffled
from trained_models import argument_parser

import hf_agn
from hf_agn.utils.escaping import markdown_table

MAILS = 3000
SIGNATURES = ["", "\n\nKind regards,\nCustomer A", "\n\nSent from my phone"]
QUOTATIONS = ["\n\nOn 3 May 2026, Support wrote:\n> ", "\n\n-----Original Message-----\n"]
WRAPPINGS = {
    "the message alone": "{message}",
    "with a signature": "{message}{signature}",
    "with a signature, and a quotation of another text": "{message}{signature}{quotation}",
    "under a greeting and thanks": "Hello,\nThank you, Sarah.\n{message}",
    "in a contact form": "New contact form\nFrom: Bo\nDate: 3 May 2026\nMessage: {message}",
    "in Outlook's forward, under FYI": (
        "FYI\n\nFrom: Bo <bo@example.org>\nSent: Monday, 3 May 2026 10:00\nTo: Support\n"
        "Subject: Question\n\n{message}"
    ),
    "in Apple Mail's forward, under FYI": (
        "FYI\n\nBegin forwarded message:\n\n> From: Bo <bo@example.org>\n> Date: 3 May 2026\n"
        "> Subject: Question\n>\n> {message}"
    ),
    'under "On Monday I wrote:"': "Hello,\nOn Monday I wrote:\n{message}",
}


def wrapped(form: str, message: str, others: list[str], chance: random.Random) -> str:
    quotation = chance.choice(QUOTATIONS) + chance.choice(others)
    return form.format(message=message, signature=chance.choice(SIGNATURES), quotation=quotation)


def trained_on_mails(folder: Path, rows: list, others: list[str], clean: str | None) -> Path:
    chance = random.Random(0)
    forms = ["{message}{signature}", "{message}{signature}{quotation}"]
    mails = [
        (wrapped(forms[row % 2], text, others, chance), label)
        for row, (text, label) in enumerate(rows)
    ]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        hf_agn.train(as_rows(mails).dataset(), folder, recipe="fast", clean=clean, seed=0)
    return folder


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    data = arguments.data / "banking77"
    train = shuffled(read(data, "train"), seed=0)
    test = read(data, "test")
    others = [text for text, _ in train[MAILS:]]
    chosen, uncleaned = (
        hf_agn.load(trained_on_mails(arguments.models / name, train[:MAILS], others, clean))
        for name, clean in (("mails-chosen", None), ("mails-uncleaned", "none"))
    )
    cleaner = chosen.scorer.cleaner
    chance = random.Random(1)
    lines = []
    for name, form in WRAPPINGS.items():
        texts = [wrapped(form, message, others, chance) for message in test.texts]
        kept = sum(
            message.strip() in cleaner.clean(text)
            for message, text in zip(test.texts, texts, strict=True)
        )
        scores = [
            test.accuracy([answer["label"] for answer in model.predict(texts)])
            for model in (chosen, uncleaned)
        ]
        lines.append([name, *(f"{100 * share:.1f}" for share in (kept / len(texts), *scores))])
    sections = [
        "# Cleaning",
        f"`fast` on {MAILS:,} rows of banking77 as made-up e-mails, of which half quote another "
        f"text. With no flag it chose to remove: {', '.join(cleaner.names) or 'nothing'}. The "
        f"figures are percentages of the {len(test.texts):,} test rows, for one seed.",
        markdown_table(["wrapping", "message kept", "accuracy", "with --clean none"], lines),
    ]
    (RESULTS / "cleaning.md").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
