"""Cleaning never loses an e-mail's message, and JavaScript cleans as `tokenizers` does."""

import json
import shutil
import subprocess

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_agn.tokenization.cleaning import PARTS, Cleaner

CLEANER = Cleaner.named(PARTS)
OWN = "my card was charged twice"
with (tiny.ROOT / "tests" / "data" / "cases" / "mail_texts.jsonl").open(encoding="utf-8") as file:
    CASES = list(map(json.loads, file))

HEADERS = "From: Bo <bo@example.org>\nSent: Monday 3 May\nTo: Support\nSubject: {}\n\n"
QUOTATIONS = [
    "On 3 May 2026, Ann wrote:\n> {}",
    "On Mon, 3 May at 10:00, Support\n<help@shop.example> wrote:\n\n> {}\n>\n>> older",
    "Ann wrote:\n> {}",
    "Am 03.05.2025 um 10:00 schrieb Bo:\n{}",
    "пн, 3 мар. 2025 г. в 09:12, Eva <eva@example.org>:\n> {}",
    "-----Original Message-----\n{}",
    "-----Original Message-----\n" + HEADERS.format("RE: order") + "{}",
    "________________________________\n" + HEADERS.format("order") + "{}",
    HEADERS.format("order") + "{}",
    "\n> {}\n> more",
    "On 2 March 2026, you wrote:\n> {}\n> Is it solved?",
]
FORWARDS = [
    "---------- Forwarded message ---------\nFrom: Bo\nDate: 3 May\nSubject: a\nTo: us\n\n{}",
    "-------- Videresendt melding --------\nFra: Bo\nSendt: 3. mai\nEmne: a\n\n{}",
    "Begin forwarded message:\n\n> From: Bo\n> Date: 3 May\n>\n> {}",
    "Début du message réexpédié :\n\nDe: Bo\nObjet: a\nÀ: nous\n\n{}",
    HEADERS.format("FW: order") + "{}",
    "-----Original Message-----\n" + HEADERS.format("Fwd: order") + "{}",
]
# The writer's own words, in a form that looks like something to remove.
LOOKALIKES = [
    "Thank you, Sarah.\n{}",
    "Thanks,\nSarah\n\nPS {}",
    "--\n{}",
    "Sent from my savings account\n{}",
    "On Monday I wrote:\n{}",
    "On 3 May 2026 I wrote:\n> {}",
    "The courier wrote:\n{}",
    "I get an error:\n\n> {}",
    "> {}",
    "On 3 May 2026, Ann wrote:\n> Did it arrive?\n\n{}\n> More?",
    "From: Bo\nDate: 3 May 2026\nMessage: {}",
    "From: bo@example.org\nDate: Monday\nSubject: lamp\n\n{}",
    "From: London\nTo: Paris\nDate: 3 May\n{}",
]
SIGNATURES = [
    "Kind regards,\nAnn Lee\nHead of Sales, Example Ltd\n+44 20 7946 0000 | www.example.org",
    "Thanks, Ann",
    "-- \nAnn van Dam\nann@example.org",
    "Mit freundlichen Grüßen\nEva",
    "Cheers\nAnn\n\nSent from my iPhone",
    "Sent from my phone",
]
NO_MESSAGES = [
    *("Hello,", "Hi Anna and Bo,", "Dear Sir or Madam,", "Good morning to you all.", "Ticket 123"),
    *("I hope you are well.", "Many thanks for your quick reply!", "Any news on that one?"),
    *("Sehr geehrte Damen und Herren,", "New Support Request Received", "Yes."),
]
POINTERS = ["FYI", "Please see below.", "Forwarding a mail that we got today.", "Siehe unten."]
HANDOVERS = [
    *("Please handle this one.", "Could you take a look?", "Not sure who owns this."),
    *("Can someone call the customer back today?", "I think that one is for you"),
]
MESSAGES = st.sampled_from([OWN, "Refund please", "Das Paket fehlt.", "我的包裹还没有到请退款给我"])
REPLIES = st.sampled_from(
    [OWN, "The parcel is late.", "I can't sign in, and need a code!", "我的包裹还没有到请退款给我"]
)
BREAKS = st.sampled_from(["\n", "\n\n", "\r\n", "\r\n\r\n"])


def some(choices, least=0):
    return st.lists(st.sampled_from(choices), min_size=least, max_size=2)


def mail(parts, line_break):
    text = line_break.replace("\r", "").join(parts)
    return text.replace("\n", "\r\n") if "\r" in line_break else text


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["must_keep"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_each_case_keeps_its_message_and_loses_the_rest(case, line_break):
    cleaned = CLEANER.clean(case["text"].replace("\n", line_break))
    assert case["must_keep"] in cleaned
    assert case["must_go"] is None or case["must_go"] not in cleaned


WRAPPINGS = st.one_of(
    st.tuples(some(NO_MESSAGES + POINTERS), some(SIGNATURES), st.sampled_from(QUOTATIONS)),
    st.tuples(
        some(POINTERS, 1), st.just(["It is odd and I am stuck."]), st.sampled_from(QUOTATIONS)
    ),
    st.tuples(some(HANDOVERS), some(SIGNATURES), st.sampled_from(QUOTATIONS[5:9])),
    st.tuples(
        some([*NO_MESSAGES, *HANDOVERS, "A word about my last order"]),
        st.just([]),
        st.sampled_from([*FORWARDS, *LOOKALIKES, "{}"]),
    ),
)


@settings(max_examples=1500)
@given(WRAPPINGS, MESSAGES, some(SIGNATURES), BREAKS)
def test_a_wrapped_message_is_always_found(wrapping, message, ending, line_break):
    opening, between, form = wrapping
    if form == "> {}":  # After an empty line it would be a quotation.
        line_break = line_break[: line_break.index("\n") + 1]
    text = mail([*opening, *between, form.format(message), *ending], line_break)
    assert message in CLEANER.clean(text)


@settings(max_examples=500)
@given(some(NO_MESSAGES), REPLIES, some(SIGNATURES), st.sampled_from(QUOTATIONS), BREAKS)
def test_a_quotation_under_a_real_reply_goes(opening, reply, signatures, form, line_break):
    text = mail([*opening, reply, *signatures[:1], form.format("an old matter")], line_break)
    assert CLEANER.clean(text).split() == " ".join([*opening, reply]).split()


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("FYI\n\n" + HEADERS.format("lamp") + OWN, f"FYI\n\nSubject: lamp\n\n{OWN}"),
        (
            f"FYI\n> From: Bo <b@example.org>\n> Subject: a\n> Date: 3 May\n> To: Ann\n>\n> {OWN}",
            f"FYI\nSubject: a\n\n{OWN}",
        ),
        (f"Form\nFrom: Bo\nDate: 3 May 2026\nMessage: {OWN}", f"Form\nMessage: {OWN}"),
        (f"From: Bo\nTo: {OWN}\nSubject: a\nb", None),
        (f"From: London\nTo: Paris\nDate: 3 May\n{OWN}", None),
        (f"To: Billing\nSubject: lamp\n\n{OWN}", None),
    ],
)
def test_a_forward_or_a_form_loses_only_its_envelope(text, cleaned):
    assert CLEANER.clean(text) == (cleaned or text)


LINES = ["", " ", ">", "> é", "-- ", "Regards,", "Ann", "On 1 May, Bo wrote:", "From: a", "我", OWN]
LINES += ["Subject: b", "> From: c"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES), max_size=8).map("\n".join))
def test_a_text_is_never_cleaned_to_nothing_and_positions_point_into_it(text):
    cleaned = CLEANER.clean(text)
    assert any(map(str.isalnum, cleaned)) == any(map(str.isalnum, text))
    assert "".join(text[at] for at in CLEANER.kept_positions(text)) == cleaned


@pytest.mark.parametrize("first", [OWN, "hi to you all, " * 120, "a " * 900, "a" * 1900])
@pytest.mark.parametrize(
    "line",
    ["a", "\r\n> a\r", "> " + "a" * 1900, "On 1 @" + "w" * 190 + ":", "Best,\n" + "Aa 1 " * 8],
    ids=range(5),
)
def test_a_long_and_awkward_text_stays_within_the_regex_engines_limit(first, line):
    text = f"{first}\n\n" + f"{line}\n" * (600 if len(line) > 9 else 5000) + "the end"
    assert CLEANER.clean(text) == text


@pytest.mark.skipif(shutil.which("node") is None, reason="node is not on the PATH")
def test_javascript_removes_the_same_parts():
    forms = [*QUOTATIONS, *FORWARDS, *LOOKALIKES, *SIGNATURES]
    texts = [case["text"] for case in CASES]
    for above in [OWN, "🙂 привет, моя посылка пропала", *NO_MESSAGES, *POINTERS, *HANDOVERS]:
        texts += [mail([above, form.format(OWN)], end) for form in forms for end in ("\n", "\r\n")]
    program = """
        const {patterns, texts} = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const rules = patterns.map((pattern) => new RegExp(pattern, "gu"));
        const clean = (text) => rules.reduce((rest, rule) => rest.replaceAll(rule, ""), text);
        console.log(JSON.stringify(texts.map(clean)));
    """
    given = json.dumps({"patterns": CLEANER.patterns, "texts": texts}).encode()
    done = subprocess.run(["node", "-e", program], input=given, capture_output=True, check=True)
    assert json.loads(done.stdout) == list(map(CLEANER.clean, texts)) != texts
