"""The corpus of a run that is given no labelled rows to learn from."""

from pathlib import Path

from datasets import Dataset

from hf_agn.data.columns import ColumnRequest
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.labels import LabelSet
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.stored_rows import store_rows
from hf_agn.errors import InputError
from hf_agn.evaluation.evaluate import with_none_label
from hf_agn.options import TrainOptions, UpdateOptions
from hf_agn.task import Task
from hf_agn.training.corpus import Corpus


def corpus_without_rows(
    options: TrainOptions | UpdateOptions, request: ColumnRequest, task: Task, scratch: Path
) -> Corpus:
    """Return a corpus with no training rows, and any validation and test rows that were given."""
    labels = LabelSet(task.labels)
    task = with_none_label(task, options.none_label)
    if options.none_label and task.none_label not in task.labels:
        raise InputError(f'The model has no label "{options.none_label}". Correct --none-label.')
    empty = Dataset.from_dict({"text": [], "label": []})
    found = {}
    left_out = {"train": 0}
    for split, data in (("validation", options.validation), ("test", options.test)):
        if data is None:
            continue
        opener = pick_split(find_splits(data, options.encoding), split, "train")
        rows = LabelledRows(opener, request.for_task(task), keep_empty_texts=True)
        named = ((text, labels.named(label)) for text, label in rows)
        found[split] = store_rows(named, scratch / f"{split}.arrow", task.has_pairs, task.kind)
        left_out[split] = rows.left_out.total()
    validation = found.get("validation", empty)
    return Corpus(empty, validation, found.get("test"), task, left_out=left_out)
