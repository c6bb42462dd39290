"""The rows that labelling tools export, as plain columns.

An adapter takes a row's cells and returns the plain ones, or `None` for a row of another kind.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from hf_agn.data.cells import Choices, Unusable, cell_text
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.sheets import sheet_row
from hf_agn.data.table import Cells, Record, Table

SKIPPED = Unusable("", "a label that was rejected or skipped")
DISPUTED = Unusable("", "annotations that disagree")
STUDIO_COLUMNS = {"annotator", "annotation_id", "lead_time", "created_at", "updated_at"}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def ticked_in(value: dict[str, Any]) -> Choices | None:
    """The choices of one of Label Studio's results. A path in a taxonomy is a nested label."""
    if isinstance(value.get("choices"), list):
        return Choices(value["choices"])
    if isinstance(paths := value.get("taxonomy"), list):
        return Choices(" > ".join(map(str, p)) if isinstance(p, list) else p for p in paths)
    return None


def _label_studio_task(cells: Cells) -> Cells | None:
    """Each question is a column. The ground truth counts, or else the annotations' majority."""
    data, annotations = cells.get("data"), cells.get("annotations", cells.get("completions"))
    if not (isinstance(data, dict) and isinstance(annotations, list)):
        return None
    done = [a for a in _objects(annotations) if not (a.get("was_cancelled") or a.get("skipped"))]
    votes: dict[str, Counter[tuple[str, ...]]] = {}
    for annotation in [a for a in done if a.get("ground_truth")] or done:
        for result in _objects(annotation.get("result")):
            value = result.get("value")
            if isinstance(value, dict) and (ticked := ticked_in(value)) is not None:
                question = votes.setdefault(str(result.get("from_name") or "label"), Counter())
                question[tuple(sorted(map(cell_text, ticked)))] += 1
    row: Cells = {"id": cells.get("id"), **data}
    for name, answers in votes.items():
        [(answer, count)] = answers.most_common(1)
        row[name] = Choices(answer) if 2 * count > answers.total() else DISPUTED
    # What the task was imported with is no one's answer.
    if len(votes) < 2:
        row["label"] = row[next(iter(votes))] if votes else SKIPPED
    return row


def _label_studio_row(cells: Cells) -> Cells | None:
    """In CSV and JSON-MIN only the tool's own columns are in the way."""
    if not cells.keys() >= {"annotator", "annotation_id"}:
        return None
    return {name: cell for name, cell in cells.items() if name not in STUDIO_COLUMNS}


def _prodigy_task(cells: Cells) -> Cells | None:
    answer = cells.get("answer")
    if answer not in ("accept", "reject", "ignore") or not cells.keys() & {"label", "accept"}:
        return None
    label = cells.get("label")
    if isinstance(accepted := cells.get("accept"), list):
        options = _objects(cells.get("options"))
        texts = {o["id"]: o.get("text", o["id"]) for o in options if type(o.get("id")) is int}
        label = Choices(texts.get(item, item) if type(item) is int else item for item in accepted)
    return cells | {
        "label": label if answer == "accept" else SKIPPED,
        "answer": SKIPPED if answer == "ignore" else answer,
    }


def _said(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value"))
    if isinstance(content, list):
        return "\n".join(cell_text(part.get("text")) for part in _objects(content))
    return cell_text(content)


def _chat(cells: Cells) -> Cells | None:
    """The last reply is the label, of what the user said since the reply before it."""
    key = "messages" if "messages" in cells else "conversations"
    if not (messages := _objects(cells.get(key))):
        return None
    said: list[str] = []
    reply = None
    for message in messages:
        role = cell_text(message.get("role", message.get("from"))).strip().lower()
        if role in ("user", "human"):
            said = [*said, _said(message)] if reply is None else [_said(message)]
            reply = None
        elif role in ("assistant", "gpt", "model"):
            reply = _said(message).strip()
    if not said:
        return None
    rest = {name: cell for name, cell in cells.items() if name != key}
    return {"text": "\n".join(said), "label": reply} | rest


ADAPTERS = (sheet_row, _label_studio_task, _label_studio_row, _prodigy_task, _chat)


def adapted(table: Table, request: ColumnRequest | None = None) -> Table:
    """The same table, unless most of its first rows are a tool's."""
    for adapter in ADAPTERS:
        if 2 * sum(adapter(record.cells) is not None for record in table.sample) > len(
            table.sample
        ):
            break
    else:
        return table

    def adapt(record: Record) -> Record:
        return Record(record.number, adapter(record.cells) or record.cells, record.cells)

    sample = list(map(adapt, table.sample))
    columns = list(dict.fromkeys(column for record in sample for column in record.cells))
    return replace(table, columns=columns, sample=sample, records=map(adapt, table.records))
