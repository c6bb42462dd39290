"""One run of `train`, `distill` or `update`: read the rows, fit, save, score and write the card."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hf_agn import __version__
from hf_agn.atomic.outputs import OutputFolder
from hf_agn.atomic.own_files import CARD_FILE
from hf_agn.data.columns import ColumnRequest, Opener
from hf_agn.data.sheet_sources import find_sheets, open_decided_rows
from hf_agn.data.sources import find_splits, pick_split
from hf_agn.data.stored_rows import read_rows
from hf_agn.evaluation.measures import compute_metrics
from hf_agn.evaluation.predictions import predict_rows
from hf_agn.hub.card import History, Origin, make_card
from hf_agn.hub.provenance import command_line
from hf_agn.inference.backends.pytorch import load_saved, save_model
from hf_agn.inference.predictor import Scorer
from hf_agn.options import Data, RunOptions, sources_of
from hf_agn.results import InboxSummary, Metrics, SplitMetrics, TrainingSummary, TrainResult
from hf_agn.task import Task
from hf_agn.tokenization.word_tokenizer import has_rare_words
from hf_agn.training.config.recipe import Recipe
from hf_agn.training.corpus import Corpus, Sources, gather_corpus
from hf_agn.training.fit import Trained, announce, fit
from hf_agn.training.loop.hardware import limit_kernel_caches
from hf_agn.training.loop.processes import Processes
from hf_agn.training.loop.workspace import Workspace, content_digest, open_workspace
from hf_agn.training.prepare import TrainingData
from hf_agn.utils.devices import choose_device, keep_to_cpu_quota

# These settings do not affect the result, so a run may resume with other values.
FREE_TO_CHANGE = {"checkpoint_minutes": None, "num_proc": None}


def score_splits(scorer: Scorer, corpus: Corpus) -> SplitMetrics:
    """Return the metrics of the validation and test rows, or `None` for a split without any."""
    found = {
        split: compute_metrics(predict_rows(scorer, read_rows(rows))) | corpus.caveats(split)
        for split, rows in corpus.held_out().items()
        if split not in corpus.unscored
    }
    return {"validation": found.get("validation"), "test": found.get("test")}


def _find_sources(options: RunOptions, extra: Data) -> Sources:
    """Return openers for the training, validation and test rows, and the sheets of corrections.

    `extra` is data that only adds to the counts, and gets an opener too. If the options give sheets
    and no data, the sheets' decided rows are the training rows.
    """
    sheets = find_sheets(options.corrections)
    if options.data is None and sheets:
        splits: dict[str, Opener] = {"train": partial(open_decided_rows, sheets)}
        sheets = []
    else:
        splits = find_splits(options.data, options.encoding)
    for split, data in (("validation", options.validation), ("test", options.test)):
        if data is not None:
            splits[split] = pick_split(find_splits(data, options.encoding), split, "train")
    return Sources(
        pick_split(splits, "train"),
        splits.get("validation"),
        splits.get("test"),
        test_needs_labels=options.test is not None,  # The data's own test split may hide them.
        corrections=sheets,
        extra=None if extra is None else pick_split(find_splits(extra, options.encoding), "train"),
    )


@dataclass
class Run:
    """The steps that `train`, `distill` and `update` share, and the state of one run of them.

    `inputs` names the files and models, besides the rows, that decide the result. If one changes,
    an unfinished run cannot resume.
    """

    options: RunOptions
    recipe: Recipe
    inputs: Mapping[str, object]
    processes: Processes
    output: OutputFolder
    workspace: Workspace

    @property
    def finished(self) -> Path:
        """The temporary folder that the model is saved in, before it moves to the output path."""
        return self.workspace.scratch / "model"

    def read(
        self,
        *,
        known: Task | None = None,
        extra: Data = None,
        keep_label_spellings: bool = False,
        repeat_split: bool = False,
        fewest_to_split: float = 0,
        renamed: Mapping[str, str] | None = None,
        cross_validate_below: int = 0,
    ) -> Corpus:
        """Read the run's training, validation and test rows to disk, and return them as a corpus.

        Args:
            known: An existing model's task, whose labels keep their ids.
            extra: Rows to count, but not to train on.
            keep_label_spellings: Do not merge labels that differ only in their spelling.
            repeat_split: Set aside the same validation rows as the `known` model did.
            fewest_to_split: With fewer rows, set none aside.
            renamed: The new name for each label that the rows may still have under an old one.
            cross_validate_below: With fewer rows, set none aside, and mark them for folds.
        """
        options = self.options
        settings = self.recipe.loop
        return gather_corpus(
            _find_sources(options, extra),
            replace(ColumnRequest.from_options(options), renamed=renamed or {}),
            self.workspace.scratch,
            validation_share=settings.validation_share,
            seed=settings.seed,
            keep_label_spellings=keep_label_spellings,
            known=known,
            repeat_split=repeat_split,
            fewest_to_split=fewest_to_split,
            date_order=options.date_order,
            cross_validate_below=cross_validate_below,
        )

    def begin(self, corpus: Corpus, recipe: Recipe, more: dict[str, object] | None = None) -> None:
        """Start the run, or resume an unfinished one that had the same recipe, rows and inputs.

        Args:
            corpus: The run's rows.
            recipe: The final settings, which replace the run's.
            more: Other values that must be unchanged for it to resume. An error names their keys.
        """
        self.recipe = recipe
        identity = recipe.settings() | corpus.digests() | (more or {}) | FREE_TO_CHANGE
        identity |= {name: content_digest(source) for name, source in self.inputs.items()}
        identity |= {"hf-agn's version": __version__, "the processes": self.processes.size}
        self.workspace.begin(identity, self.options.resume, self.options.overwrite)

    def try_out(self, data: TrainingData, recipe: Recipe) -> Trained:
        """Train and return a model, without logging what is to be trained, as for cross-validation.

        Each call has its own checkpoints.
        """
        trained = fit(data, recipe, self.workspace, self.processes)
        self.workspace.fit += 1
        return trained

    def fit(self, data: TrainingData, recipe: Recipe) -> Trained:
        """Log what model is to be trained on how many rows, then train it and return it."""
        cut_texts = announce(data.model, data.labelled, data.validation, recipe)
        trained = self.try_out(data, recipe)
        trained.summary["cut_texts"] = cut_texts
        return trained

    def save(
        self,
        trained: Trained,
        corpus: Corpus,
        origin: Origin,
        out_of_fold: Metrics | None = None,
        inbox: InboxSummary | None = None,
    ) -> TrainResult:
        """Save a model with its recipe and card to a temporary folder, and score it from there.

        The result holds the output's name, the validation and test metrics, and the training's
        summary.

        Args:
            trained: The model.
            corpus: Its rows. The saved model is scored on the held-out ones.
            origin: How the model was made, for the card.
            out_of_fold: The metrics to report where there are no validation rows.
            inbox: What the model makes of the unlabelled texts, if no labelled rows checked it.
        """
        trained.model.config.has_rare_terms |= has_rare_words(trained.tokenizer)
        save_model(trained.model, trained.tokenizer, self.finished)
        self.recipe.save(self.finished)
        # Scoring the saved folder proves that it is whole before it replaces anything.
        scorer = load_saved(self.finished, self.recipe.device)
        metrics = score_splits(scorer, corpus)
        metrics["validation"] = metrics["validation"] or out_of_fold
        history = History(
            data=self.options.data,
            origin=origin,
            command=command_line(self.options),
            training_rows=len(corpus.train),
            left_out=corpus.left_out["train"],
            metrics={"validation": metrics["validation"], "test": metrics["test"]},
            settings=self.recipe.settings(),
            folds=trained.summary.get("folds"),
            cleaning=scorer.cleaner.names,
            guessed_rows=trained.summary.get("guessed_rows", 0),
            is_calibrated=origin.how != "trained" or metrics["validation"] is not None,
            inbox=inbox,
        )
        make_card(self.output.path.name, scorer.model.config, history).save(
            self.finished / CARD_FILE
        )
        summary: TrainingSummary = {**trained.summary, "left_out": corpus.left_out["train"]}
        result: TrainResult = {"output": self.output.name, **metrics, "training": summary}
        return result if inbox is None else result | {"inbox": inbox}


@contextmanager
def open_run(
    options: RunOptions, recipe: Recipe, inputs: Mapping[str, object], processes: Processes
) -> Iterator[Run]:
    """Yield the state of one `train`, `distill` or `update`, with a temporary folder to work in.

    If the block succeeds, the model that it saved is moved to the output path. Do the work in a
    function of its own, so that its rows are no longer memory-mapped when their files are deleted.

    Args:
        options: The command's options.
        recipe: The settings.
        inputs: The files and models, besides the rows, that decide the result, by name.
        processes: Those that share the training.
    """
    choose_device(recipe.device)  # A missing one is refused before any work.
    limit_kernel_caches()
    keep_to_cpu_quota()
    output = OutputFolder(
        options.output, options.overwrite, [*sources_of(options), *inputs.values()]
    )
    with open_workspace(output) as workspace:
        run = Run(options, recipe, inputs, processes, output, workspace)
        yield run
        output.publish(run.finished)
