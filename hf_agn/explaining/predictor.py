"""`hf_agn.load` and `hf_agn.explain`, and the predictor that can explain its answers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hf_agn.data.texts import TextColumns
from hf_agn.errors import InputError
from hf_agn.explaining.occlusion import explain_by_occlusion
from hf_agn.explaining.rendering import page_at, write_page
from hf_agn.inference.backends.cascade import Cascade
from hf_agn.inference.backends.onnx import ExportScorer
from hf_agn.inference.hub_files import folder_version, model_folder
from hf_agn.inference.in_memory import Files, copy_scorer, scorer_from_files, scorer_to_files
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import Predictor, Scorer, warn_of_replaced_cleaning
from hf_agn.options import ExplainOptions, Location, verb
from hf_agn.pickles import rebuild_scorer
from hf_agn.results import Explanation
from hf_agn.task import Text

if TYPE_CHECKING:
    from hf_agn.inference.backends.pytorch import TorchScorer


def _explain(scorer: Scorer, text: Text, label: str | None) -> Explanation:
    """Return each word's contribution to `label` or the top label, found by leaving it out.

    A saved model, unlike an export, also gives each word's counts, valve and attention, where it
    has them.
    """
    if isinstance(scorer, Cascade):  # The model that gives a text's answer also explains it.
        is_unsure = scorer.unsure_rows(scorer.student.answer([text]))
        return _explain(scorer.teacher if is_unsure else scorer.student, text, label)
    explanation = explain_by_occlusion(scorer, text, label)
    if not isinstance(scorer, ExportScorer):
        from hf_agn.explaining.internals import add_internals  # It needs torch.

        add_internals(cast("TorchScorer", scorer), explanation)
    return explanation


def explain_texts(scorer: Scorer, texts: list[Text], label: str | None) -> list[Explanation]:
    """Return, for each text, how much each word contributes to `label`, or else to its top label.

    The texts must already have been validated, and be strings or pairs of strings.
    """
    return [_explain(scorer, text, label) for text in texts]


class ExplainingPredictor(Predictor):
    """A `Predictor` that can also `explain`. It is what `hf_agn.load` returns.

    As a path it is the model's folder, so every function that takes a model takes it.

    Args:
        scorer: The back end.
        folder: Where the model was loaded from, or `None` for one that is only in memory.
    """

    def __init__(self, scorer: Scorer, folder: Path | None = None) -> None:
        super().__init__(scorer)
        self.folder = None if folder is None else folder.absolute()
        self.version = None if folder is None else folder_version(folder)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the model's saved files, so that our classes are free to change."""
        folder = None if self.folder is None else str(self.folder)
        return restore_predictor, (scorer_to_files(self.scorer), folder, self.version)

    def __deepcopy__(self, memo: dict[int, object]) -> "ExplainingPredictor":
        """Copy the model in memory. Unlike pickling, this needs no temporary folder."""
        copied = ExplainingPredictor(copy_scorer(self.scorer))
        copied.folder = self.folder
        copied.version = self.version
        return copied

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle of 0.2.0, which holds live objects. See `hf_agn/pickles.py`."""
        Predictor.__init__(self, rebuild_scorer(state["scorer"]))
        self.folder = state["folder"]
        self.version = state["version"]
        warn_of_replaced_cleaning(self.scorer, None)

    def __str__(self) -> str:
        return "the model" if self.folder is None else self.folder.name

    def __fspath__(self) -> str:
        """Return the model's folder, or raise an `InputError` if its files have changed."""
        if self.folder is None or folder_version(self.folder) != self.version:
            raise InputError(
                f"This needs the files of {self}, which are no longer as they were loaded. Give a "
                "model's folder, or load it again."
            )
        return str(self.folder)

    def explain(self, texts: object, label: str | None = None) -> list[Explanation]:
        """Return each text's answer with its `words`, and each word's `contribution` to it.

        A contribution is how far the log odds of the answer fall without the word. Its
        `start` and `end` are positions in the explanation's own `text`, which for HTML or a record
        is what `hf_agn.to_text` gives.

        Args:
            texts: One text or many, as `predict` takes them.
            label: Explain this label, and not the answer.

        Example:
            >>> hf_agn.load("ticket-model").explain(["My card was charged twice"])[0]["words"]
        """
        return explain_texts(self.scorer, self.check(texts), label)


def restore_predictor(files: Files, folder: str | None, version: object) -> ExplainingPredictor:
    """Rebuild a pickled predictor. Stored pickles call this, so its name and module must stay.

    Args:
        files: The model's saved files.
        folder: Where the model was loaded from. It need not exist any more.
        version: A stamp of the folder's state at that time, to tell whether it has changed.
    """
    predictor = ExplainingPredictor(scorer_from_files(files))
    predictor.folder = None if folder is None else Path(folder)
    predictor.version = version
    warn_of_replaced_cleaning(predictor.scorer, None)
    return predictor


def load(
    model: Location, *, revision: str | None = None, device: str = "auto"
) -> ExplainingPredictor:
    """Open a model, for its `predict` and `explain`.

    Args:
        model: A saved or exported model's folder, or its Hub id.
        revision: A branch, tag or commit of a model on the Hub.
        device: Where a saved model runs: auto, cpu, cuda, cuda:1 or mps.

    Example:
        >>> hf_agn.load("ticket-model").predict(["My card was charged twice"])
    """
    if isinstance(model, ExplainingPredictor):
        return model
    folder = model_folder(model, revision)
    return ExplainingPredictor(load_scorer(folder, device=device), folder)


@verb(ExplainOptions)
def explain(options: ExplainOptions) -> list[Explanation]:
    """Show which words drove the answer to each text.

    Example:
        >>> hf_agn.explain("ticket-model", text=["My card was charged twice"], html="why.html")
    """
    if not (texts := options.typed_texts()):
        raise InputError("There is nothing to explain. Give --text.")
    page = None if options.html is None else page_at(options.html)
    predictor = load(options.model, revision=options.revision, device=options.device)
    own = predictor.task.columns
    cells = options.typed_cells(own.feature_names)
    columns = TextColumns([]).with_features(own.features, cells)
    read = [columns.add_cells(text, cells) for text in predictor.check(texts)]
    explanations = explain_texts(predictor.scorer, read, options.label)
    if page is not None:
        write_page("explanations.html", page, explanations=explanations)
    return explanations
