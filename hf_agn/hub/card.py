"""The model card: `README.md` in a model's folder."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_agn.atomic.own_files import CARD_FILE
from hf_agn.errors import InputError, first_line
from hf_agn.evaluation.reporting.caveats import caveats, ordinal_figures, rows_were, with_interval
from hf_agn.inference.backends.pytorch import task_of
from hf_agn.inference.manifest import Manifest
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import HUB_TAGS
from hf_agn.models.privacy import what_it_reveals
from hf_agn.options import Data, Location, Settings
from hf_agn.results import InboxSummary, Metrics
from hf_agn.task import Task, shown
from hf_agn.utils.escaping import markdown_code, markdown_table, markdown_text
from hf_agn.utils.local_paths import hub_id, short_name, without_local_paths

TEMPLATE = Path(__file__).with_name("card.md.jinja")
TASK = "text-classification"
NETWORKS = {
    "cnn": "CNN",
    "lstm": "LSTM",
    "transformer": "Transformer",
    "adasent": "AdaSent",
    "cbow": "bag of words",
}
MetricKey = Literal["accuracy", "micro_f1", "macro_f1"]
METRICS: dict[MetricKey, tuple[str, str]] = {
    "accuracy": ("accuracy", "Accuracy"),
    "micro_f1": ("f1", "Micro F1"),
    "macro_f1": ("f1", "Macro F1"),
}
MAX_LABELS_LISTED = 200  # set by hand, to keep the page readable
MAX_ID_LENGTH = 96  # the Hub's limit for a repository's name
MODEL_ID_LINE = re.compile(r'^model_id = ".*"$', re.MULTILINE)

ModelConfig = BaseConfig | Manifest  # a saved model's, or an export's


class Origin(NamedTuple):
    """How a model was made, and from which encoder or model: a Hub id or a path."""

    how: Literal["trained", "distilled", "updated"] = "trained"
    model: Location | None = None


@dataclass(frozen=True)
class History:
    """What is known of how a model was made. The card leaves out what is not."""

    data: "Data | None" = None
    origin: Origin = field(default_factory=Origin)
    command: str | None = None
    training_rows: int | None = None
    left_out: int = 0  # of the training data's rows
    metrics: Mapping[str, Metrics | None] = field(default_factory=dict)  # by split
    settings: Settings = field(default_factory=dict)
    folds: int | None = None  # if cross-validation gave the validation metrics
    cleaning: Sequence[str] = ()
    guessed_rows: int = 0  # the unlabelled texts that were learnt from
    is_calibrated: bool = True
    inbox: InboxSummary | None = None

    @property
    def scored(self) -> dict[str, Metrics]:
        """The evaluation metrics by split, such as "test", without the splits that have none."""
        return {split: found for split, found in self.metrics.items() if found}


def _as_repo_id(name: str) -> str:
    """Return a data set's name as a valid Hub id: `my tickets.csv` gives `my-tickets-csv`.

    The Hub requires that form in a card's evaluation results. A valid name is left as it is.
    """
    parts = (re.findall(r"[A-Za-z0-9_]+", part) for part in name.split("/", 1))
    slug = "/".join("-".join(words)[:MAX_ID_LENGTH].strip("-") or "data" for words in parts)
    is_valid = re.fullmatch(r"\w+([./-]\w+)*", name, re.ASCII) and len(name) <= MAX_ID_LENGTH
    return name if is_valid else slug


def _metadata(name: str, model: ModelConfig, history: History) -> ModelCardData:
    """Return the card's YAML header: its tags, base model, data set and results."""
    data = history.data if history.data is not None else "unnamed"
    results = [
        EvalResult(
            task_type=TASK,
            dataset_type=_as_repo_id(hub_id(data) or short_name(data)),
            dataset_name=short_name(data),
            dataset_split=split,
            metric_type=kind,
            metric_name=title,
            metric_value=round(found[key], 4),
        )
        for split, found in history.scored.items()
        for key, (kind, title) in METRICS.items()
        if key in found
    ]
    return ModelCardData(
        library_name="onnx" if isinstance(model, Manifest) else "transformers",
        pipeline_tag=TASK,
        tags=list(HUB_TAGS),
        base_model=hub_id(history.origin.model),
        datasets=[dataset] if (dataset := hub_id(data)) else None,
        model_name=name if results else None,
        eval_results=results or None,
    )


def _model_id_line(name: str) -> str:
    """Return the line `model_id = "NAME"` for the card's usage example.

    Publishing finds this line by its form, and puts the repository's id in it.
    """
    return f"model_id = {json.dumps(name)}"


def _format_metric(metrics: Metrics, key: MetricKey) -> str:
    """Format a metric as a percentage, and the accuracy with its interval."""
    return with_interval(metrics) if key == "accuracy" else f"{metrics[key]:.1%}"


def _snippet(name: str, task: Task, is_export: bool) -> str:
    """Return the Python code that loads the model and classifies a text."""
    every_label = "" if task.kind.is_exclusive else ", top_k=None"
    if task.columns.features:
        own = task.columns
        record = dict.fromkeys([*own.text, *filter(None, [own.pair]), *own.feature_names], "...")
        opening = f"{_model_id_line(name)}\nrecord = {json.dumps(record)}\n"
        if is_export:
            return f"import hf_agn\n\n{opening}print(hf_agn.load(model_id).predict([record]))"
        return (
            f"import hf_agn\nfrom transformers import pipeline\n\n{opening}"
            f'classify = pipeline("{TASK}", model=model_id)\n'
            f"print(classify(hf_agn.to_text(classify, record){every_label}))"
        )
    if is_export:
        text = '("First text", "Second text")' if task.has_pairs else '"Your text here"'
        return (
            f"import hf_agn\n\n{_model_id_line(name)}\n"
            f"print(hf_agn.load(model_id).predict([{text}]))"
        )
    pair = '{"text": "First text", "text_pair": "Second text"}'
    text = pair if task.has_pairs else '"Your text here"'
    return (
        f"from transformers import pipeline\n\n{_model_id_line(name)}\n"
        f'classify = pipeline("{TASK}", model=model_id, trust_remote_code=True)\n'
        f"print(classify({text}{every_label}))"
    )


def _results_table(history: History) -> str:
    """Return a Markdown table with a row for each split, of the metrics that all splits have."""
    keys = [key for key in METRICS if all(key in found for found in history.scored.values())]
    rows = (
        [split, f"{found['rows']:,}", *(_format_metric(found, key) for key in keys)]
        for split, found in history.scored.items()
    )
    return markdown_table(["Split", "Rows", *(METRICS[key][1] for key in keys)], rows)


def _labels_table(names: Sequence[str], history: History) -> str:
    """Return a Markdown table of the labels, with their F1 on the last split that was scored."""
    if history.inbox is not None and not history.scored:
        own = history.inbox["labels"]
        lines = ([shown(n), f"{own[n]['share']:.1%}", ", ".join(own[n]["words"])] for n in names)
        return markdown_table(["Label", "Share of the unlabelled texts", "Telling words"], lines)
    if not history.scored:
        return markdown_table(["Label"], ([shown(name)] for name in names))
    split, found = list(history.scored.items())[-1]
    measured = {
        name: scores for name, scores in found.get("per_label", {}).items() if scores["rows"]
    }
    rows = (
        [shown(name), f"{measured[name]['rows']:,}", f"{measured[name]['f1']:.1%}"]
        if name in measured
        else [shown(name), "0", "not measured"]
        for name in names
    )
    return markdown_table(["Label", f"{split.capitalize()} rows", "F1"], rows)


def _network_and_settings(config: BaseConfig, history: History) -> dict[str, str]:
    """Return two texts for a saved model's card, under the keys `network` and `settings`.

    The first names the architecture, as in "CNN on the word vectors of X". The second is the
    training settings as YAML, without local paths.
    """
    kind = config.network
    source = history.origin.model if history.origin.how == "trained" else None
    base = markdown_text(short_name(source or ""))
    if kind == "encoder":
        network = base or "an encoder"
    else:
        network = NETWORKS.get(kind, kind) + (f" on the word vectors of {base}" if base else "")
    own = {key: getattr(config, key) for key in config.tunable_fields()}
    settings = cast(Settings, without_local_paths(history.settings | own))
    for key in settings.keys() & {"model", "word_vectors"}:
        settings[key] = short_name(settings[key])
    listed = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return {"network": network, "settings": listed}


def make_card(
    name: str, model: ModelConfig, history: History, own_text: str | None = None
) -> ModelCard:
    """Return a model's card, filled in from the template.

    Args:
        name: The card's title, and the folder or repository that its usage example loads.
        model: A saved model's config, or an export's manifest.
        history: How the model was made.
        own_text: The text of a card that someone else wrote. If given, it replaces the generated
            description, and only the sections on use and limits are added to it.
    """
    task = model.task if isinstance(model, Manifest) else task_of(model)
    helpers = markdown_text, markdown_code, short_name, caveats, ordinal_figures, rows_were
    values: dict[str, Any] = {helper.__name__: helper for helper in helpers}
    if not isinstance(model, Manifest):
        values |= _network_and_settings(model, history)
    card: ModelCard = ModelCard.from_template(
        _metadata(name, model, history),
        template_path=str(TEMPLATE),
        name=name,
        model=model,
        task=task,
        history=history,
        own_text=own_text,
        export=isinstance(model, Manifest),
        snippet=_snippet(name, task, isinstance(model, Manifest)),
        privacy=what_it_reveals(model.has_rare_terms),
        results_table=_results_table(history),
        labels_table=_labels_table(task.levels.sorted(task.labels)[:MAX_LABELS_LISTED], history),
        unlisted_labels=max(len(task.labels) - MAX_LABELS_LISTED, 0),
        thousands="{:,}".format,
        **values,
    )
    return card


def card_for_repository(folder: Path, model: ModelConfig, repo_id: str) -> ModelCard:
    """Return the model card to upload, with a usage example that loads the repository `repo_id`.

    It is the folder's own card, whoever wrote it, with any missing metadata added. A folder without
    a card gets a new one.
    """
    if not (folder / CARD_FILE).is_file():
        return make_card(repo_id, model, History())
    try:
        card = ModelCard((folder / CARD_FILE).read_text(encoding="utf-8-sig"))
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise InputError(
            f"{folder / CARD_FILE} is not a model card: {first_line(error)}\nCorrect it, or delete "
            "it to have a new one written."
        ) from error
    for key, usual in {"pipeline_tag": TASK, "library_name": "transformers"}.items():
        card.data[key] = card.data.get(key) or usual
    for result in card.data.get("eval_results") or ():
        result.dataset_type = _as_repo_id(result.dataset_type)
    text, snippets = MODEL_ID_LINE.subn(
        lambda _: _model_id_line(repo_id), card.text.strip(), count=1
    )
    card.text = f"\n{text}\n" if snippets else make_card(repo_id, model, History(), text).text
    return card
