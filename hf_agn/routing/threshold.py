"""The `threshold` command: saving a model that answers only where it can keep an accuracy."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from hf_agn.atomic.outputs import OutputFolder, require_outside
from hf_agn.atomic.own_files import CARD_FILE, RECIPE_FILE
from hf_agn.data.readers.yaml_files import read_yaml
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.errors import InputError, listing
from hf_agn.evaluation.evaluate import open_labelled_rows, with_none_label
from hf_agn.evaluation.measures.routing import flag_metrics
from hf_agn.evaluation.overlap.seen_rows import require_new_rows
from hf_agn.evaluation.predictions import Predictions, predict_rows
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.loading import is_export, load_scorer
from hf_agn.inference.manifest import Manifest, copy_export
from hf_agn.inference.predictor import Scorer
from hf_agn.options import ThresholdOptions, sources_of, verb
from hf_agn.results import LabelPolicy, ThresholdResult
from hf_agn.routing.choose_policy import choose_policy, rows_by_answer
from hf_agn.routing.recall import asked_recalls, lowest_flagged_score
from hf_agn.task import BLANK, Task, shown
from hf_agn.task.policy import Policy
from hf_agn.utils.escaping import markdown_text
from hf_agn.utils.local_paths import save_settings

if TYPE_CHECKING:
    from hf_agn.inference.backends.pytorch import TorchScorer

# By default, texts less familiar than 95% of the validation rows are turned away. A convention, not
# tuned; benchmarks/routing.py measures familiarity.
DEFAULT_MIN_FAMILIARITY = 0.05
DEFAULT_ACCURACY = 0.95  # a convention too
POLICY_START = "\n## Policy\n\nhf-agn marks an answer"


class Promises(NamedTuple):
    """What a policy is to keep: an accuracy, if any, and the recall of some labels."""

    accuracy: float | None
    per_label: bool
    recall: dict[str, float]
    min_familiarity: float = DEFAULT_MIN_FAMILIARITY  # unless the options give one


def _promises(task: Task, options: ThresholdOptions) -> Promises:
    """Return what the options ask for, with what the model promised before and they leave open.

    So asking for an accuracy keeps the flags, and asking for a recall keeps the accuracy. Every
    promise is shown anew on the given rows.
    """
    if options.per_label and not task.kind.is_exclusive:
        raise InputError(
            "This model gives several labels to a row, and answers or turns away the whole set. "
            "Leave out --per-label."
        )
    earlier = task.policy or Policy()
    recall = (earlier.recall or {}) | asked_recalls(options.recall, task.labels)
    if unproven := [shown(name) for name in task.flag_from if name not in recall]:
        raise InputError(
            f"The model flags {listing(unproven)}, and has changed since that was chosen. Say with "
            "--recall what share to flag."
        )
    if options.accuracy is not None:
        return Promises(options.accuracy, options.per_label, recall)
    if options.recall and not options.per_label:
        if earlier.min_confidence and earlier.accuracy is None:
            raise InputError(
                "The model has confidence thresholds, and has changed since they were chosen. Say "
                "with --accuracy what they must keep."
            )
        per_label = earlier.per_label is not None
        return Promises(earlier.accuracy, per_label, recall, earlier.min_familiarity)
    return Promises(DEFAULT_ACCURACY, options.per_label, recall)


def _task_to_judge(task: Task, options: ThresholdOptions, promises: Promises) -> Task:
    """Return the task under which rows are scored: with no threshold but that of familiarity.

    That one is fixed before any row is seen, so that the test of confidence stays valid.
    """
    familiarity = options.min_familiarity
    if familiarity is None:
        familiarity = promises.min_familiarity if task.strangeness_quantiles else 0.0
    never = dict.fromkeys(promises.recall, np.inf)  # Their scores are kept, to choose from.
    task = replace(task, policy=Policy(flag_from=never or None, recall=promises.recall or None))
    return with_none_label(task, options.none_label).with_thresholds(None, familiarity)


def _predict_new_rows(scorer: Scorer, options: ThresholdOptions, task: Task) -> Predictions:
    """Run the model over the labelled rows, and refuse them if it was trained on them."""
    opener = pick_split(find_splits(options.data, options.encoding), "validation", "train")
    rows = open_labelled_rows(options, task, opener)
    predictions = predict_rows(scorer, rows, task)
    require_new_rows(scorer, predictions.sample, "The model", rows.table.name)
    return predictions


def _with_thresholds(predictions: Predictions, promises: Promises) -> Predictions:
    """Return the predictions under a policy whose thresholds keep the promises.

    The flags come first, since a text that they send to a person is not answered.
    """
    flag_from = {
        name: lowest_flagged_score(predictions, name, recall)
        for name, recall in promises.recall.items()
    }
    policy = replace(predictions.task.policy or Policy(), flag_from=flag_from or None)
    if promises.accuracy is not None:
        flagging = predictions.with_policy(policy)
        policy = choose_policy(flagging, promises.accuracy, promises.per_label)
    return predictions.with_policy(policy)


def _write_card(source: Path, target: Path, policy: Policy) -> None:
    """Copy the model card from `source` to `target`, with a last section on the policy."""
    if not (source / CARD_FILE).is_file():
        return
    card = (source / CARD_FILE).read_bytes().partition(POLICY_START.encode())[0]
    cases = []
    if policy.accuracy is not None:
        cases.append(f"the model cannot keep an accuracy of {100 * policy.accuracy:g}%")
    for name, recall in (policy.recall or {}).items():
        label = markdown_text(shown(name))
        cases.append(f"another label's text is `flagged` as {label}, to find {100 * recall:g}%")
    section = (
        f"{POLICY_START} `unsure` where {', or where '.join(cases)} on rows like those that chose "
        "its thresholds. `pipeline` gives only the scores, and applies no policy.\n"
    )
    (target / CARD_FILE).write_bytes(card + section.encode())


def _write_copy(scorer: Scorer, source: Path, target: Path, task: Task, policy: Policy) -> None:
    """Write a copy of a model or an export that applies the policy.

    Args:
        scorer: The loaded model. A saved model's config is changed in place.
        source: Its folder.
        target: The folder to write.
        task: The task under which the rows were scored, for its none label.
        policy: The thresholds to store.
    """
    # Rows that the model has no label for say nothing about what its own labels mean.
    is_empty_set = task.none_label == BLANK and not task.kind.is_exclusive
    is_an_answer = task.none_label in task.labels or is_empty_set
    none_label = task.none_label if is_an_answer else scorer.task.none_label
    if is_export(source):
        copy_export(source, target)
        replace(Manifest.read(source), policy=asdict(policy), none_label=none_label).save(target)
    else:
        from hf_agn.inference.backends.pytorch import save_model  # It needs torch.

        saved = cast("TorchScorer", scorer)
        saved.model.config.update({"policy": asdict(policy), "none_label": none_label})
        save_model(saved.model, saved.tokenizer, target)
        if (source / RECIPE_FILE).is_file():
            save_settings(read_yaml(source / RECIPE_FILE), target / RECIPE_FILE)
    _write_card(source, target, policy)


def _result(output: str, predictions: Predictions, policy: Policy) -> ThresholdResult:
    """Return the `threshold` command's result: the thresholds, share answered and accuracy.

    They are measured on the rows that the thresholds were chosen on, and also by label if each has
    its own. `output` is the name of the folder that was written.
    """
    confidence = np.array(predictions.confidence)
    correct = predictions.correct
    answered = predictions.answerable & (confidence >= policy.min_confidence)
    per_label: dict[str, LabelPolicy] = {}
    if policy.per_label is not None:
        for name, rows in rows_by_answer(predictions).items():
            answered[rows] &= confidence[rows] >= policy.per_label.get(name, np.inf)
            kept = rows[answered[rows]]
            per_label[name] = {
                "min_confidence": policy.per_label.get(name),
                "rows": len(rows),
                "answered": len(kept) / max(len(rows), 1),
                "accuracy": float(correct[kept].mean()) if len(kept) else None,
            }
    has_familiarity = bool(predictions.task.strangeness_quantiles)
    result: ThresholdResult = {
        "output": output,
        "rows": len(correct),
        "promised": policy.accuracy,
        "answered": float(answered.mean()),
        "accuracy": float(correct[answered].mean()) if answered.any() else None,
        "min_confidence": policy.min_confidence,
        "min_familiarity": policy.min_familiarity if has_familiarity else None,
    }
    if per_label:
        result["per_label"] = per_label
    if flags := flag_metrics(predictions):
        result["recall"] = flags["recall"]
        result["flagged"] = flags["flagged"]
    return result


@verb(ThresholdOptions)
def threshold(options: ThresholdOptions) -> ThresholdResult:
    """Save a copy of a model or an export that marks an answer `unsure` unless it is safe.

    On new rows like the given ones, the other answers keep the accuracy at least nine times in ten.
    With `recall`, as often that share of a label's texts has the label under `flagged`.

    Example:
        >>> hf_agn.threshold("ticket-model", "april.csv", "router", accuracy=0.97)["answered"]
    """
    folder = model_folder(options.model, options.revision)
    require_outside(options.output, folder)
    output = OutputFolder(options.output, options.overwrite, sources_of(options))
    scorer = load_scorer(folder, device=options.device)
    promises = _promises(scorer.task, options)
    task = _task_to_judge(scorer.task, options, promises)
    predictions = _with_thresholds(_predict_new_rows(scorer, options, task), promises)
    policy = cast(Policy, predictions.task.policy)
    with output.claimed() as scratch:
        _write_copy(scorer, folder, scratch / "model", predictions.task, policy)
        output.publish(scratch / "model")
    return _result(output.name, predictions, policy)
