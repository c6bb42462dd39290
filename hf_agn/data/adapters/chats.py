"""Chats written for fine-tuning a language model: the user's words, and the label as the reply."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from hf_agn.data.adapters.questions import Annotation, Item, answered_table
from hf_agn.data.cells import cell_text, label_scores, objects_in, parsed_cell
from hf_agn.data.columns import ColumnRequest, name_key
from hf_agn.data.dotted import nested_names, value_at
from hf_agn.data.labels import label_key
from hf_agn.data.table import Cells, Table
from hf_agn.data.votes import as_answer

KEYS = ("messages", "conversations", "conversation", "contents")
USERS = ("user", "human")
ASSISTANTS = ("assistant", "gpt", "model")
FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


class Exchange(NamedTuple):
    """What the user said, and the reply to it."""

    prompt: str
    reply: str | None
    is_trained_on: bool  # A reply with a `weight` of 0 is only context, and may well be wrong.


def _content(message: dict[str, Any]) -> str:
    """Return a message's text, or the arguments of its first tool call if it has no content."""
    content = message.get("content") or message.get("value") or message.get("parts")
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(filter(None, map(cell_text, parts)))
    if content is None:
        return cell_text(value_at(message, "tool_calls.0.function.arguments"))
    return cell_text(content)


def _key(cells: Cells) -> str:
    """Return the column that holds a row's chat, such as `conversations`, or else `messages`."""
    return next((key for key in KEYS if key in cells), KEYS[0])


def _exchanges(cells: Cells) -> list[Exchange]:
    """Return a row's chat as a list of exchanges: the user's words and the assistant's reply.

    The reply is `None` if there is none. Final exchanges whose reply has a `weight` of 0, meaning
    "do not train on this", are dropped, unless all are such. A row without a chat gives `[]`.
    """
    found: list[Exchange] = []
    for message in objects_in(cells.get(_key(cells))):
        role = name_key(cell_text(message.get("role", message.get("from"))))
        if role in USERS:
            unanswered = [found.pop().prompt] if found and found[-1].reply is None else []
            found.append(Exchange("\n".join([*unanswered, _content(message)]), None, True))
        elif role in ASSISTANTS and found:
            reply = _content(message).strip()
            if fenced := FENCED.fullmatch(reply):
                reply = fenced[1].strip()
            is_trained_on = message.get("weight") != 0
            if is_trained_on or found[-1].reply is None:
                found[-1] = Exchange(found[-1].prompt, reply, is_trained_on)
    ends = [end for end, exchange in enumerate(found, start=1) if exchange.is_trained_on]
    return found[: ends[-1]] if ends else found


def _is_structured(reply: object) -> bool:
    """Return whether an assistant's reply is a JSON object of fields, such as `{"intent": "bye"}`.

    An object that gives a score for each of several labels does not count.
    """
    value = parsed_cell(reply)
    return isinstance(value, dict) and len(label_scores(value) or ()) < 2


class _Chats:
    """Converts chats to texts and labels.

    The sampled chats show which replies are labels, and which last messages are stock phrases.
    """

    def __init__(self, table: Table, request: ColumnRequest) -> None:
        chats = [chat for record in table.sample if (chat := _exchanges(record.cells))]
        replies = (chat[-1].reply for chat in chats if chat[-1].reply)
        self.labels = set(map(label_key, [*replies, *request.label_names]))
        last_words = Counter(chat[-1].prompt for chat in set(map(tuple, chats)) if len(chat) > 1)
        self.stock_phrases = {prompt for prompt, count in last_words.items() if count > 1}

    def _is_example(self, exchange: Exchange) -> bool:
        """Return whether a prompt and reply from earlier in a chat are a few-shot example.

        They are if the reply is a known label or a JSON object of fields, and its `weight` is not
        0.
        """
        reply = exchange.reply or ""
        return exchange.is_trained_on and (label_key(reply) in self.labels or _is_structured(reply))

    def plain(self, cells: Cells) -> Cells:
        """Replace a row's chat by `text`, the user's messages, and `label`, the assistant's reply.

        The last reply counts, and few-shot examples before it are left out of the text. A row
        without a chat is returned unchanged.
        """
        if not (chat := _exchanges(cells)):
            return cells
        *earlier, last = chat
        if last.prompt not in self.stock_phrases:  # "Try again." is about what came before it.
            earlier = [exchange for exchange in earlier if not self._is_example(exchange)]
        text = "\n".join(exchange.prompt for exchange in [*earlier, last])
        rest = {name: cell for name, cell in cells.items() if name != _key(cells)}
        return {"text": text, "label": last.reply if last.is_trained_on else None} | rest


def _may_be_a_label(name: str, value: object) -> bool:
    """Return whether a field of an assistant's JSON reply could be a label.

    It cannot if it holds objects or a fraction, or is called "confidence" or "probability".
    """
    if isinstance(value, dict) or objects_in(value):
        return False
    is_fraction = isinstance(value, float) and 0 < value < 1
    return not is_fraction and name_key(name) not in ("confidence", "probability")


def _fields(reply: object) -> Annotation:
    """Return the fields of an assistant's JSON reply that may be labels, each as a tuple of labels.

    `{"a": {"b": "x"}, "confidence": 0.9}` gives `{"a.b": ("x",)}`. Any reply that is no JSON object
    gives `{}`.
    """
    value = parsed_cell(reply)
    if not isinstance(value, dict):
        return {}
    found = {name: value_at(value, name) for name in map(str, [*value, *nested_names(value)])}
    return {name: as_answer(field) for name, field in found.items() if _may_be_a_label(name, field)}


def _items(table: Table) -> Iterator[Item]:
    """Yield each chat row as an annotated text, with the assistant as its only annotator.

    The reply is taken from the `label` column, and each field of a JSON reply counts as a question.
    A plain reply goes under the field that has the same value in other rows, or else under `reply`.
    """
    rows = [(record, record.cells.get("label")) for record in table.records]
    fields = [_fields(reply) for _, reply in rows]
    questions = {answer: name for found in fields for name, answer in found.items()}
    for (record, reply), found in zip(rows, fields, strict=True):
        if reply and not found:  # A bare reply that others give in a field answers that field.
            found = {questions.get(as_answer(reply), "reply"): as_answer(reply)}
        cells = {name: cell for name, cell in record.cells.items() if name != "label"}
        yield Item(record.number, cells, [found] if found else [])


def adapt(table: Table, request: ColumnRequest) -> Table | None:
    """Turn chats into rows with a text and a label. Return `None` for other tables."""
    if not table.most_rows(lambda cells: bool(_exchanges(cells))):
        return None
    table = table.with_cells(_Chats(table, request).plain)
    if request.texts_only or not any(_is_structured(r.cells.get("label")) for r in table.sample):
        return table
    return answered_table(table, request, list(_items(table)), lambda name: [f"label.{name}"])
