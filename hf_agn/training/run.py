"""What the verbs that make a model share: read the rows, train, save, prove and describe."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_agn import __version__
from hf_agn.atomic.outputs import OutputFolder
from hf_agn.data.columns import ColumnRequest
from hf_agn.data.data_sets import DataSet
from hf_agn.data.labelled import LabelledRows
from hf_agn.data.sources import Data, Opener, find_splits, pick_split
from hf_agn.training.distributed import Team
from hf_agn.training.workspace import Workspace, content_digest, open_workspace

if TYPE_CHECKING:
    from hf_agn.hub.card import History
    from hf_agn.inference.predictor import Predictor
    from hf_agn.training.corpus import Corpus
    from hf_agn.training.fit import Trained
    from hf_agn.training.recipe import Recipe

# On a CPU, torch keeps a bf16 kernel for each shape of batch, which comes to gigabytes.
KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")


def overrides(settings: Mapping[str, Any] | None, **flags: Any) -> dict[str, Any]:
    """A recipe's overrides: `--set`, and over it the flags that were given."""
    return {**(settings or {}), **{key: v for key, v in flags.items() if v is not None}}


@dataclass
class Sources:
    """The rows of one run, opened but not yet read. `known_*` are those of an existing model."""

    train: LabelledRows
    validation: Opener | None
    test: Opener | None
    test_was_given: bool
    keep_label_spellings: bool = False
    extra: Opener | None = None
    known_labels: Sequence[str] = ()
    known_data: Sequence[DataSet] = ()
    repeat_split: bool = False
    sets_rows_aside: bool = True

    @classmethod
    def open(
        cls,
        data: Data,
        validation: "Data | None",
        test: "Data | None",
        request: ColumnRequest,
        **details: Any,
    ) -> "Sources":
        splits = find_splits(data)
        train = LabelledRows(pick_split(splits, "train"), request, keep_empty_texts=False)
        validation_rows, test_rows = (
            splits.get(split) if given is None else pick_split(find_splits(given), split, "train")
            for split, given in (("validation", validation), ("test", test))
        )
        return cls(train, validation_rows, test_rows, test is not None, **details)

    def gather(self, recipe: "Recipe", scratch: Path) -> "Corpus":
        from hf_agn.training.corpus import gather_corpus

        return gather_corpus(
            self.train,
            self.validation,
            self.test,
            scratch,
            extra=self.extra,
            validation_share=recipe.training.validation_share * self.sets_rows_aside,
            seed=recipe.training.seed,
            keep_label_spellings=self.keep_label_spellings,
            test_needs_labels=self.test_was_given,  # The data's own test split may hide them.
            known_labels=self.known_labels,
            known_data=self.known_data,
            repeat_split=self.repeat_split,
        )


@dataclass
class Destination:
    """`inputs` are the files and models, besides the rows, that decide the result, by name."""

    output: OutputFolder
    overwrite: bool
    resume: bool
    inputs: dict[str, object] = field(default_factory=dict)
    identity: dict[str, Any] = field(default_factory=dict)  # whatever else decides it


def score_splits(predictor: "Predictor", corpus: "Corpus") -> dict[str, dict[str, Any] | None]:
    """The metrics on the validation and the test rows, or `None` where there are none to give."""
    from hf_agn.data.stored_rows import read_rows
    from hf_agn.evaluation.predictions import score_rows

    found: dict[str, dict[str, Any] | None] = {"validation": None, "test": None}
    for split, rows in corpus.held_out().items():
        if split not in corpus.unscored:
            found[split] = score_rows(predictor, read_rows(rows)) | corpus.caveats(split)
    return found


def _save_and_score(
    trained: "Trained",
    recipe: "Recipe",
    corpus: "Corpus",
    history: "History",
    folder: Path,
    name: str,
) -> dict[str, Any]:
    from hf_agn.hub.card import CARD_FILE, make_card
    from hf_agn.inference.backends.pytorch import load_saved
    from hf_agn.quiet import quiet_transformers
    from hf_agn.tokenization.word_tokenizer import has_rare_words

    trained.model.config.has_rare_terms |= has_rare_words(trained.tokenizer)
    with quiet_transformers():
        trained.model.save_pretrained(folder)
    trained.tokenizer.save_pretrained(folder)
    recipe.save(folder)
    # Scoring the saved folder proves that it is whole before it replaces anything.
    predictor = load_saved(folder)
    metrics = score_splits(predictor, corpus)
    history = dataclasses.replace(
        history,
        metrics=metrics,
        settings=recipe.settings(),
        training_rows=len(corpus.train),
        left_out=corpus.left_out["train"],
    )
    make_card(name, predictor.model.config, history).save(folder / CARD_FILE)
    return {**metrics, "training": trained.summary | {"left_out": corpus.left_out["train"]}}


def _identity(
    recipe: "Recipe", corpus: "Corpus", destination: Destination, team: Team
) -> dict[str, Any]:
    """Everything that decides a run's result."""
    identity = recipe.settings() | corpus.digests() | destination.identity
    identity |= {name: content_digest(source) for name, source in destination.inputs.items()}
    identity |= {"hf-agn's version": __version__, "the processes": team.size}
    free_to_change = {"checkpoint_minutes": None, "num_proc": None}
    return identity | free_to_change


def make_model(
    learn: Callable[["Corpus", Workspace], "Trained"],
    recipe: "Recipe",
    sources: Sources,
    history: "History",
    destination: Destination,
    team: Team,
) -> dict[str, Any]:
    """Save the model that `learn` gives, and return its metrics."""
    for variable in KERNEL_CACHES:
        os.environ.setdefault(variable, "32")
    output, rows = destination.output, sources.train
    output.spare(destination.inputs.values())

    def build(workspace: Workspace, finished: Path) -> dict[str, Any]:
        """A function of its own, so that no file is still mapped when it has returned."""
        corpus = sources.gather(recipe, workspace.scratch)
        identity = _identity(recipe, corpus, destination, team)
        workspace.begin(identity, destination.resume, destination.overwrite)
        trained = learn(corpus, workspace)
        config = trained.model.config
        if not config.text_columns:
            config.text_columns, config.text_pair_column = rows.texts.first, rows.texts.second
            config.label_column = rows.label_column
        config.data_sets = list(sources.known_data)
        if corpus.data_set is not None and corpus.data_set not in config.data_sets:
            config.data_sets.append(corpus.data_set)
        return _save_and_score(trained, recipe, corpus, history, finished, output.path.name)

    with open_workspace(output) as workspace:
        finished = workspace.scratch / "model"
        result = build(workspace, finished)
        output.publish(finished)
    return {"output": output.name, **result}
