"""The model card: `README.md` in a model's folder."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import CardData, EvalResult, ModelCard, ModelCardData

from hf_agn.data.markdown import markdown_code, markdown_table, markdown_text
from hf_agn.errors import InputError, first_line
from hf_agn.evaluation.caveats import caveats, rows_were, with_interval
from hf_agn.hub.provenance import hub_id, short_name
from hf_agn.inference.manifest import Manifest
from hf_agn.local_paths import without_local_paths
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.modeling_base import HUB_TAGS
from hf_agn.models.privacy import what_it_reveals

CARD_FILE = "README.md"
TASK = "text-classification"
NETWORKS = {
    "cnn": "CNN",
    "lstm": "LSTM",
    "transformer": "Transformer",
    "adasent": "AdaSent",
    "cbow": "bag of words",
}
METRICS = {
    "accuracy": ("accuracy", "Accuracy"),
    "micro_f1": ("f1", "Micro F1"),
    "macro_f1": ("f1", "Macro F1"),
}
MAX_LABELS_LISTED = 200
NAME_LINE = re.compile(r'^model_id = ".*"$', re.MULTILINE)

Described = BaseConfig | Manifest


@dataclass
class History:
    """What is known of how a model was made. The card leaves out what is not."""

    data: Any = None  # as `train` takes it
    base_model: str | None = None  # a Hub id or a path
    command: str | None = None
    training_rows: int | None = None
    left_out: int = 0  # of the training data's rows
    metrics: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)  # by split
    settings: Mapping[str, Any] = field(default_factory=dict)
    made_from: tuple[str, Any] | None = None  # "distilled" or "updated", and from which model

    @property
    def scored(self) -> dict[str, Mapping[str, Any]]:
        return {split: found for split, found in self.metrics.items() if found}


def _as_id(name: str) -> str:
    """The Hub takes only a repository's id, or what looks like one, as a data set's type."""
    parts = (re.findall(r"[A-Za-z0-9_]+", part) for part in name.split("/", 1))
    slug = "/".join("-".join(words)[:96].strip("-") or "data" for words in parts)
    return name if re.fullmatch(r"\w+([./-]\w+)*", name, re.ASCII) and len(name) <= 96 else slug


def _metadata(name: str, history: History) -> ModelCardData:
    data = history.data
    results = [
        EvalResult(
            task_type=TASK,
            dataset_type=_as_id(hub_id(data) or short_name(data)),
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
        library_name="transformers",
        pipeline_tag=TASK,
        tags=list(HUB_TAGS),
        base_model=hub_id(history.made_from[1] if history.made_from else history.base_model),
        datasets=[dataset] if (dataset := hub_id(data)) else None,
        model_name=name if results else None,
        eval_results=results or None,
    )


def _summary(config: BaseConfig, history: History) -> str:
    kind = getattr(config, "extractor", config.model_type)
    base = markdown_text(short_name(history.base_model or ""))
    network = NETWORKS.get(kind, kind) + (f" on the word vectors of {base}" if base else "")
    if kind == "encoder":
        network = base or "an encoder"
    fused = {"agn": ", with term statistics (AGN)", "self-attention": ", with self-attention"}
    gives = "any number" if config.multi_label else "one"
    text = (
        f"A text classifier made with hf-agn: {network}{fused.get(config.fusion, '')}. It gives "
        f"{gives} of {len(config.label_names):,} labels."
    )
    if history.data is not None and history.training_rows:
        data = markdown_text(short_name(history.data))
        made = "trained"
        if history.made_from:
            made = f"{history.made_from[0]} from {markdown_text(short_name(history.made_from[1]))}"
        text += f" It was {made} on {history.training_rows:,} rows of {data}."
        if history.left_out:
            text += f" {rows_were(history.left_out)} left out, for lack of a text or a label."
    return text


def _name_line(name: str) -> str:
    return f"model_id = {json.dumps(name)}"


def _usage_of_export(name: str, manifest: Manifest) -> str:
    text = '("First text", "Second text")' if manifest.text_pair_column else '"Your text here"'
    snippet = f"import hf_agn\n\n{_name_line(name)}\nprint(hf_agn.load(model_id).predict([{text}]))"
    after = "This needs hf-agn, onnxruntime, tokenizers and NumPy, but not torch."
    return f"## Use\n\n{markdown_code(snippet, 'python')}\n\n{after}"


def _usage(name: str, config: Described) -> str:
    if isinstance(config, Manifest):
        return _usage_of_export(name, config)
    is_pair = config.text_pair_column is not None
    text = '{"text": "First text", "text_pair": "Second text"}' if is_pair else '"Your text here"'
    every_label = ", top_k=None" if config.multi_label else ""
    snippet = (
        f"from transformers import pipeline\n\n{_name_line(name)}\n"
        f'classify = pipeline("{TASK}", model=model_id, trust_remote_code=True)\n'
        f"print(classify({text}{every_label}))"
    )
    after = (
        "This needs only torch and transformers, and runs the model's own Python files. With "
        "hf-agn installed, `import hf_agn` first and leave out `trust_remote_code`."
    )
    if config.multi_label:
        after += " A label applies from its entry in the config's `thresholds` upwards."
    return f"## Use\n\n{markdown_code(snippet, 'python')}\n\n{after}"


def _figure(metrics: Mapping[str, Any], key: str) -> str:
    return with_interval(metrics) if key == "accuracy" else f"{metrics[key]:.1%}"


def _results(history: History) -> Iterator[str]:
    if not history.scored:
        return
    keys = [key for key in METRICS if all(key in found for found in history.scored.values())]
    rows = (
        [split, f"{found['rows']:,}", *(_figure(found, key) for key in keys)]
        for split, found in history.scored.items()
    )
    yield "## Results"
    yield markdown_table(["Split", "Rows", *(METRICS[key][1] for key in keys)], rows)
    for split, found in history.scored.items():
        if sentences := caveats(found):
            yield markdown_text(f"{split.capitalize()}: {' '.join(sentences)}")
    if "validation" in history.scored:
        yield "Validation rows chose the epoch and the calibration, which flatters their scores."


def _labels(config: Described, history: History) -> Iterator[str]:
    names = config.label_names[:MAX_LABELS_LISTED]
    yield "## Labels"
    if history.scored:
        split, found = list(history.scored.items())[-1]
        scores = (found.get("per_label", {}).get(name) for name in names)
        rows = (
            [name, f"{score['rows']:,}", f"{score['f1']:.1%}"]
            if score and score["rows"]
            else [name, "0", "not measured"]
            for name, score in zip(names, scores, strict=True)
        )
        yield markdown_table(["Label", f"{split.capitalize()} rows", "F1"], rows)
    else:
        yield markdown_table(["Label"], ([name] for name in names))
    if rest := len(config.label_names) - len(names):
        yield f"`config.json` has the other {rest:,}."


def _training(config: BaseConfig, history: History) -> Iterator[str]:
    own = {key: getattr(config, key) for key in config.tunable_fields()}
    settings = without_local_paths({**history.settings, **own})
    for key in ("model", "word_vectors"):
        if key in settings:
            settings[key] = short_name(settings[key])
    yield "## Training"
    if history.command:
        yield markdown_code(history.command, "sh")
    listed = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield f"<details><summary>Settings</summary>\n\n{markdown_code(listed, 'yaml')}\n\n</details>"


def _limits(config: Described) -> str:
    reach = f"The network reads a text's first {config.max_tokens:,} tokens"
    if config.token_limit > config.max_tokens:
        reach += f", and the statistics its first {config.token_limit:,}"
    points = [
        f"**Privacy.** {what_it_reveals(config.has_rare_terms)}",
        f"{reach}.",
        "It knows only its own labels, and scores them even for a text that none of them fits.",
        "Its scores say little about texts unlike its training rows, and it repeats their biases.",
    ]
    return "## Limits\n\n" + "\n".join(f"- {point}" for point in points)


def _card(metadata: CardData, parts: list[str]) -> ModelCard:
    card = ModelCard("---\n{}\n---\n")
    card.data, card.text = metadata, "\n" + "\n\n".join(parts) + "\n"
    return card


def _export_card(name: str, manifest: Manifest) -> ModelCard:
    summary = (
        f"A text classifier made with hf-agn and exported to ONNX{' in 8 bits' * manifest.int8}. "
        f"In the export's check, its scores were within {manifest.tolerance:g} of the original's."
    )
    if manifest.fall_back_below is not None:
        summary += " The model in `fallback/` answers the texts that it is unsure of."
    parts = [f"# {markdown_text(name)}", summary, _usage(name, manifest)]
    metadata = ModelCardData(library_name="onnx", pipeline_tag=TASK, tags=list(HUB_TAGS))
    return _card(metadata, [*parts, *_labels(manifest, History()), _limits(manifest)])


def make_card(name: str, config: Described, history: History) -> ModelCard:
    if isinstance(config, Manifest):
        return _export_card(name, config)
    parts = [
        f"# {markdown_text(name)}",
        _summary(config, history),
        _usage(name, config),
        *_results(history),
        *_labels(config, history),
        *_training(config, history),
        _limits(config),
    ]
    return _card(_metadata(name, history), parts)


def card_for_repository(folder: Path, config: Described, repo_id: str) -> ModelCard:
    """The folder's own card, whoever wrote it, with whatever it lacks and a snippet that works."""
    if not (folder / CARD_FILE).is_file():
        return make_card(repo_id, config, History())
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
        result.dataset_type = _as_id(result.dataset_type)
    text, snippets = NAME_LINE.subn(lambda _: _name_line(repo_id), card.text.strip(), count=1)
    parts = [text] if snippets else [text, _usage(repo_id, config), _limits(config)]
    return _card(card.data, parts)
