"""The options of each command, declared once.

A field here is a keyword of the Python function, a flag of the command, an entry in both their
helps, and a word of the command that a model's card quotes.
"""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ParamSpec, TypeAlias, TypeVar

from hf_agn.errors import InputError, listing
from hf_agn.task import Text
from hf_agn.task.policy import check_share

Location = str | os.PathLike[str]
# A path or a Hub id; or a DataFrame, an Arrow table, a `Dataset`, records, or splits of those.
Data: TypeAlias = Location | object
Names = str | Sequence[str] | None
Assignments = str | Sequence[str] | Mapping[str, object] | None
Settings = dict[str, Any]
# The metavar of a switch. Without one, `--help` shows <bool>, as if a value had to follow.
NO_VALUE = " "

Arguments = ParamSpec("Arguments")
Chosen = TypeVar("Chosen")
Result = TypeVar("Result")


class Panel(StrEnum):
    """The headings of `--help`, in order. The flags that most people need go under the first."""

    MAIN = "Options"
    COLUMNS = "Columns and labels"
    VALIDATION = "Validation and test rows"
    MORE_DATA = "More data"
    TRAINING = "Training"
    UNSURE = "Unsure answers"
    FALLBACK = "Fallback model"
    ACCESS = "Access from other machines"
    RUNS = "Runs"
    HARDWARE = "Hardware"
    FILES = "File format"
    HUB = "Hugging Face Hub"


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line.

    Attributes:
        help: Its description in `--help` and in the Python function's docstring.
        metavar: The placeholder for its value in `--help`.
        kind: The type of its value. `dict` stands for repeated `KEY=VALUE`.
        name: The flag's spelling, if that is not the field's name.
        positional: Whether it is an argument, and not a flag.
        source: Whether it names an input, which an output must not replace.
        shapes_model: Whether it is part of the command that a model's card quotes.
        value_is_optional: Whether the flag may be given alone, which means `True`.
        panel: The heading that it is listed under in `--help`.
    """

    help: str
    metavar: str | None = None
    kind: object = str
    name: str | None = None
    positional: bool = False
    source: bool = False
    shapes_model: bool = True
    value_is_optional: bool = False
    panel: Panel = Panel.MAIN

    def spelling(self, field_name: str) -> str:
        """Return the flag as it is typed, such as `--text-column` for `text_column`."""
        return self.name or f"--{field_name.replace('_', '-')}"


def option(help: str, metavar: str | None = None, default: object = None, **rest: Any) -> Any:
    """Declare a dataclass field that is also a flag.

    Args:
        help: The option's description.
        metavar: The placeholder for its value in `--help`.
        default: The field's default. `dataclasses.MISSING` makes it required.
        **rest: More on how the flag appears, such as its `kind` of value or `panel` in `--help`.
    """
    return dataclasses.field(default=default, metadata={"flag": Flag(help, metavar, **rest)})


def switch(help: str, **rest: Any) -> Any:
    """Declare a flag that takes no value, and is off by default."""
    return option(help, NO_VALUE, default=False, kind=bool, **rest)


def argument(help: str, metavar: str, default: object = dataclasses.MISSING, **rest: Any) -> Any:
    """Declare a positional argument that names an input. It is required unless given a default."""
    return option(help, metavar, default, positional=True, source=True, **rest)


def as_names(names: Names | int) -> list[str]:
    """Return one name, several or `None` as a list of strings. A number is a column's position."""
    several = [names] if isinstance(names, str | int) else names or ()
    return list(map(str, several))


def assigned_pairs(assignments: Assignments, known: Sequence[str]) -> list[tuple[str, str]]:
    """Return `NAME=VALUE` strings, or a mapping, as (name, value) pairs.

    Args:
        assignments: Each string is split at its first `=`. Without one, its value is empty.
        known: Names that may themselves contain `=`. A string that starts with one is split
            after it.
    """
    if isinstance(assignments, Mapping):
        given = assignments.items()
        return [(str(name), "" if value is None else str(value).strip()) for name, value in given]
    pairs = []
    for text in [assignments] if isinstance(assignments, str) else assignments or ():
        name = next((n for n in known if text.startswith(f"{n}=")), text.partition("=")[0])
        pairs.append((name, text[len(name) + 1 :].strip()))
    return pairs


def flags_of(options: Any) -> dict[str, Flag]:
    """Return the flags of an options class or object by field name, in parameter order."""
    fields = sorted(dataclasses.fields(options), key=lambda field: bool(field.kw_only))
    return {field.name: field.metadata["flag"] for field in fields if field.metadata}


def each_source(given: Data) -> list[Data]:
    """Return the value of a data option as a list of inputs, such as paths or DataFrames.

    `"a.csv"` gives `["a.csv"]`, and `None` gives `[]`. A list of dicts is one input, of rows.
    """
    if isinstance(given, list | tuple) and not any(isinstance(item, Mapping) for item in given):
        return list(given)
    return [] if given is None else [given]


def sources_of(options: object) -> list[object]:
    """Return the files, folders and data sets that a command reads."""
    sources: list[object] = []
    for name, flag in flags_of(options).items():
        if flag.source:
            given = getattr(options, name)
            sources += each_source(given) if flag.kind == list[str] else [given]
    return sources


def verb(
    options_class: Callable[Arguments, Chosen],
) -> Callable[[Callable[[Chosen], Result]], Callable[Arguments, Result]]:
    """Return a decorator that turns `function(options)` into a public function of keywords.

    The decorated function takes the fields of `options_class` as its parameters, and its docstring
    gains an `Args:` section from their help.
    """

    def decorate(function: Callable[[Chosen], Result]) -> Callable[Arguments, Result]:
        """Wrap `function(options)` so that it takes the options' fields as its arguments.

        The wrapper's signature and docstring list them.
        """

        @functools.wraps(function)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            """Build the options object from the arguments, and call the function with it."""
            return function(options_class(*arguments, **keywords))

        summary, heading, example = (inspect.getdoc(function) or "").partition("Example:")
        described = "".join(
            f"    {name}: {f.help}\n" for name, f in flags_of(options_class).items()
        )
        call.__doc__ = f"{summary}Args:\n{described}\n{heading}{example}"
        returned = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.signature(options_class).replace(
            return_annotation=returned
        )
        return call

    return decorate


DATA_HELP = "A file, a folder of train.*, validation.* and test.*, or a Hub dataset id."


@dataclass(frozen=True)
class WithModel:
    """The model that a command reads."""

    model: Location = argument("A model's folder, or its Hub id.", "MODEL")
    _: dataclasses.KW_ONLY
    revision: str | None = option(
        "A branch, tag or commit of a model on the Hub.", "REF", panel=Panel.HUB
    )


@dataclass(frozen=True, kw_only=True)
class WithDevice:
    """Where a saved model runs."""

    device: str = option(
        "auto, cpu, cuda, cuda:1 or mps. An export is always made and run on the CPU.",
        "NAME",
        "auto",
        shapes_model=False,
        panel=Panel.HARDWARE,
    )


@dataclass(frozen=True)
class WithData:
    """The data that a command reads."""

    data: Data = argument(DATA_HELP, "DATA")


@dataclass(frozen=True, kw_only=True)
class WithOverwrite:
    """Permission to replace an earlier output."""

    overwrite: bool = switch("Replace an earlier output.", shapes_model=False)


@dataclass(frozen=True)
class WithOutput(WithOverwrite):
    """The folder that a command writes."""

    output: Location = option("The folder to save the model in.", "DIR", dataclasses.MISSING)


@dataclass(frozen=True, kw_only=True)
class WithTextColumns:
    """How to read a file, and which columns hold its texts."""

    text_column: Names = option(
        "The column of the text. Several are joined.", "NAME", kind=list[str]
    )
    text_pair_column: str | None = option(
        "The column of the second text of a pair.", "NAME", panel=Panel.COLUMNS
    )
    encoding: str | None = option(
        "The encoding of the files. By default it is detected.", "NAME", panel=Panel.FILES
    )
    separator: str | None = option(
        "The character between cells. By default it is detected.", "C", panel=Panel.FILES
    )
    quote: str | None = option(
        'The character that encloses a cell. By default ".', "C", panel=Panel.FILES
    )
    no_header: bool = switch(
        "The first row is data. Columns go by their position, from 1.", panel=Panel.FILES
    )


@dataclass(frozen=True, kw_only=True)
class WithLabelColumn(WithTextColumns):
    """How to read a file's texts and labels."""

    label_column: Names = option(
        "The column of the label, or a 0/1 column for each label.", "NAME", kind=list[str]
    )


@dataclass(frozen=True, kw_only=True)
class WithNoneLabel:
    """The label of out-of-scope rows."""

    none_label: str | None = option(
        'The label that means "none of these". "" gives that meaning to a blank label.',
        "NAME",
        panel=Panel.COLUMNS,
    )


@dataclass(frozen=True, kw_only=True)
class WithThresholds:
    """The thresholds below which an answer is unsure."""

    min_confidence: float | None = option(
        "Mark lower scores as unsure.", "SCORE", kind=float, panel=Panel.UNSURE
    )
    min_familiarity: float | None = option(
        "Mark texts with a lower familiarity as unsure.", "SHARE", kind=float, panel=Panel.UNSURE
    )

    def __post_init__(self) -> None:
        check_share(self.min_confidence, "--min-confidence")
        check_share(self.min_familiarity, "--min-familiarity")


@dataclass(frozen=True, kw_only=True)
class WithGroupColumn(WithLabelColumn):
    """How to read a file's texts, labels and groups."""

    group_column: str | None = option(
        "Keep rows with the same value in this column in one split.", "NAME", panel=Panel.COLUMNS
    )


@dataclass(frozen=True, kw_only=True)
class WithNewLabels(WithNoneLabel, WithGroupColumn):
    """How to read rows whose labels no model has fixed yet."""

    feature_column: Names = option(
        "A column that is not prose, such as a channel or an amount, to learn from too.",
        "NAME",
        kind=list[str],
        panel=Panel.COLUMNS,
    )
    multi_label: bool = switch(
        "Multi-label: a row may have several labels, or none.", panel=Panel.COLUMNS
    )
    keep_label_spellings: bool = switch(
        "Keep labels apart that differ in case or spaces.", panel=Panel.COLUMNS
    )


@dataclass(frozen=True, kw_only=True)
class WithTypedTexts:
    """Texts that are given directly, and not in a file."""

    text: Sequence[str] | None = option(
        "Texts to classify, given directly.", "TEXT", kind=list[str]
    )
    text_pair: Sequence[str] | None = option(
        "The second text of each pair.", "TEXT", kind=list[str]
    )
    cell: Assignments = option(
        "A feature column's value for those texts.", "NAME=VALUE", kind=list[str]
    )

    def typed_cells(self, known: Sequence[str]) -> dict[str, object]:
        """Return the values given with `--cell`, each under one of the `known` feature columns."""
        cells: dict[str, object] = dict(assigned_pairs(self.cell, known))
        if cells and not self.text:
            raise InputError("--cell applies only with --text. A file has its own columns.")
        if unknown := [name for name in cells if name not in known]:
            raise InputError(
                f'--cell: the model has no feature column "{unknown[0]}". It has: '
                f"{listing(known) or 'none'}."
            )
        return cells

    def typed_texts(self) -> list[Text]:
        """Return the texts given with `--text`, as pairs if `--text-pair` was given too."""
        firsts = [self.text] if isinstance(self.text, str) else self.text or ()
        seconds = [self.text_pair] if isinstance(self.text_pair, str) else self.text_pair
        if not seconds:
            return list(firsts)
        if len(seconds) != len(firsts):
            raise InputError("Give one --text-pair for each --text.")
        return list(zip(firsts, seconds, strict=True))


@dataclass(frozen=True, kw_only=True)
class WithVisibility:
    """Whether a Hub repository is public or private."""

    public: bool = switch("Let anyone download the model.", shapes_model=False, panel=Panel.HUB)
    private: bool = switch(
        "Keep the repository private, which is the default.", shapes_model=False, panel=Panel.HUB
    )

    def __post_init__(self) -> None:
        if self.public and self.private:
            raise InputError("Give --public or --private, not both.")


DATE_ORDER_HELP = "dmy, mdy or ymd, for dates such as 01/02/25."


@dataclass(frozen=True, kw_only=True)
class RunOptions(WithDevice, WithGroupColumn, WithOutput, WithData):
    """The options that `train`, `distill` and `update` share."""

    settings: Mapping[str, object] | None = option(
        "Settings that replace the recipe's.",
        "KEY=VALUE",
        kind=dict,
        name="--set",
        panel=Panel.TRAINING,
    )
    seed: int | None = option("The random seed.", "N", kind=int, panel=Panel.TRAINING)
    epochs: int | None = option(
        "The most passes over the rows.", "N", kind=int, panel=Panel.TRAINING
    )
    validation: Data = option(
        "Rows that choose the epoch. By default they are split off.",
        "DATA",
        source=True,
        panel=Panel.VALIDATION,
    )
    test: Data = option(
        "Rows to score the finished model on.", "DATA", source=True, panel=Panel.VALIDATION
    )
    time_column: str | None = option(
        "Validate on the latest rows by this column, not on a random sample.",
        "NAME",
        panel=Panel.VALIDATION,
    )
    date_order: str | None = option(DATE_ORDER_HELP, "ORDER", panel=Panel.VALIDATION)
    corrections: Data = option(
        "A filled sheet from review, or a folder of them, to apply to the rows. The later wins.",
        "FILE",
        kind=list[str],
        source=True,
        panel=Panel.MORE_DATA,
    )
    resume: bool = switch(
        "Continue an interrupted run, if there is one.", shapes_model=False, panel=Panel.TRAINING
    )

    @property
    def has_rows(self) -> bool:
        """Whether the update was given rows to learn: a data set, or review sheets."""
        return self.data is not None or bool(each_source(self.corrections))

    def overrides(self, **more: object) -> Settings:
        """Return the training settings that the user gave, which override the recipe's.

        They are those of `--set`. `--seed`, `--epochs` and each keyword in `more` replace the
        setting of that name, unless they are `None`.
        """
        named = {**more, "seed": self.seed, "epochs": self.epochs}
        return {**(self.settings or {}), **{k: v for k, v in named.items() if v is not None}}


LABEL_ORDER_HELP = "The labels from the lowest level to the highest, such as low,medium,high."
RECIPE_HELP = "default, fast, accurate, paper, student, or a YAML file."


def check_first_day(options: "TrainOptions | ReviewOptions", command: str) -> None:
    """Raise an `InputError` unless a command has an output, and rows or labels that can do."""
    if options.output is None:
        raise InputError(f"Give --output, to say where {command} writes its result.")
    has_model = command == "review" and options.model is not None
    if options.data is None and options.labels is None and not has_model:
        raise InputError(
            "Give DATA, a file of labelled rows. Without one, give the labels' names, as in "
            "--labels billing,delivery, and your texts with --unlabelled."
        )
    if options.labels is not None and (options.multi_label or options.text_pair_column):
        raise InputError(
            "--labels is for single texts with one label each. Leave out it, or --multi-label and "
            "--text-pair-column."
        )


LABELS_HELP = (
    "The labels' names, or a table of their names, descriptions and examples. No labelled rows are "
    "then needed (zero-shot)."
)


@dataclass(frozen=True)
class TrainOptions(WithVisibility, WithNewLabels, RunOptions):
    """The options of `train`."""

    data: Data = argument(DATA_HELP, "DATA", None)
    output: Location = option("The folder to save the model in.", "DIR")
    _: dataclasses.KW_ONLY
    labels: Data = option(LABELS_HELP, "A,B,C|FILE")
    model: Location | None = option(
        "An encoder's id or folder, cnn, lstm, transformer or adasent. By default auto, which "
        "chooses an encoder for the rows.",
        "NAME",
    )
    ordered: bool = switch(
        "The labels are numbers on a scale, such as stars (ordinal).", panel=Panel.COLUMNS
    )
    label_order: Names = option(LABEL_ORDER_HELP, "A,B,C", panel=Panel.COLUMNS)
    fusion: str | None = option("agn, self-attention or none.", "NAME", panel=Panel.TRAINING)
    recipe: Location = option(RECIPE_HELP, "NAME|FILE", "default")
    clean: Names = option(
        "What to remove from e-mails: quotes,signatures, one of them, or none. By default the rows "
        "decide.",
        "PARTS",
        panel=Panel.TRAINING,
    )
    extra_counts: Data = option(
        "Rows with the same labels, counted but not trained on.",
        "DATA",
        source=True,
        panel=Panel.MORE_DATA,
    )
    unlabelled: Data = option(
        "Texts without labels, such as an inbox, to learn from too.", "FILE", source=True
    )
    push_to_hub: str | bool = option(
        "Upload the model to this repository, or to one named after the output.",
        "[REPO_ID]",
        False,
        shapes_model=False,
        value_is_optional=True,
        panel=Panel.HUB,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.public or self.private) and not self.push_to_hub:
            raise InputError("--public and --private apply only with --push-to-hub.")
        check_first_day(self, "train")
        if not self.has_rows:
            needs_rows = ("feature_column", "time_column", "extra_counts")
            if given := [name for name in needs_rows if getattr(self, name)]:
                raise InputError(
                    f"--{given[0].replace('_', '-')} needs labelled rows. Leave it out."
                )


@dataclass(frozen=True, kw_only=True)
class DistillOptions(RunOptions, WithModel):
    """The options of `distill`."""

    unlabelled: Data = option("More texts, for the teacher to label.", "FILE", source=True)
    student: str | None = option(
        "The network to train. By default cbow.", "NAME", panel=Panel.TRAINING
    )
    recipe: Location = option(RECIPE_HELP, "NAME|FILE", "student", panel=Panel.TRAINING)


@dataclass(frozen=True)
class UpdateOptions(WithNoneLabel, RunOptions, WithModel):
    """The options of `update`."""

    data: Data = argument("New or corrected rows, in any form that `train` reads.", "DATA", None)
    output: Location = option("The folder to save the model in.", "DIR")
    _: dataclasses.KW_ONLY
    add_label: Assignments = option(
        "A new label, which needs no rows.", "NAME[=DESCRIPTION]", kind=list[str]
    )
    rename: Assignments = option("Rename a label, or merge two.", "OLD=NEW", kind=list[str])
    label_order: Names = option(LABEL_ORDER_HELP, "A,B,C", panel=Panel.COLUMNS)
    counts_only: bool = switch(
        "Only add the rows to the counts, and change no weight.", panel=Panel.TRAINING
    )
    force: bool = switch(
        "Learn the rows in full, and save even a clearly worse model.", panel=Panel.TRAINING
    )

    def __post_init__(self) -> None:
        if self.output is None:
            raise InputError("Give --output, the folder to save the updated model in.")
        if not (self.has_rows or self.add_label or self.rename or self.label_order):
            raise InputError("There is nothing to learn. Give rows, --add-label or --rename.")


@dataclass(frozen=True, kw_only=True)
class InspectOptions(WithNewLabels, WithData):
    """The options of `inspect`."""

    suspects: bool = switch("Also rank the rows whose label may be wrong.")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(
    WithDevice, WithThresholds, WithNoneLabel, WithLabelColumn, WithData, WithModel
):
    """The options of `evaluate`."""

    split: str | None = option("The split to score. By default test, if there is one.", "NAME")
    report: Location | None = option("Also write a report as an HTML page.", "FILE.html")
    by: str | None = option("Also score each value of this column, or each month of it.", "COLUMN")
    date_order: str | None = option(DATE_ORDER_HELP, "ORDER", panel=Panel.FILES)


@dataclass(frozen=True)
class CompareOptions(WithDevice, WithLabelColumn):
    """The options of `compare`."""

    old: Location = argument("The model in use.", "OLD")
    new: Location = argument("The model that may replace it.", "NEW")
    data: Data = argument("Labelled rows that neither was trained on.", "DATA")
    _: dataclasses.KW_ONLY
    split: str | None = option("The split to score. By default test, if there is one.", "NAME")
    rename: Assignments = option(
        "A label that has a new name in NEW.", "OLD=NEW", kind=list[str], panel=Panel.COLUMNS
    )
    report: Location | None = option("Also write a report as an HTML page.", "FILE.html")
    fail_if_worse: bool = switch(
        "Set failed and exit with status 3 if NEW is clearly worse, on all rows or on the old "
        "labels, or was trained on the rows."
    )


@dataclass(frozen=True)
class DriftOptions(WithDevice, WithTextColumns, WithModel):
    """The options of `drift`."""

    file: Data = argument("Recent texts. They need no labels.", "FILE")


@dataclass(frozen=True)
class ReviewOptions(WithDevice, WithOverwrite, WithNewLabels, WithData):
    """The options of `review`."""

    data: Data = argument(DATA_HELP, "DATA", None)
    output: Location = option("The sheet to write: .xlsx or .csv.", "FILE")
    _: dataclasses.KW_ONLY
    labels: Data = option(LABELS_HELP, "A,B,C|FILE")
    model: Location | None = option("A model, which chooses and suggests better.", "M", source=True)
    unlabelled: Data = option("New texts, to choose the next ones from.", "FILE", source=True)
    corrections: Data = option(
        "An earlier filled sheet, or a folder of them. What they decide is not asked again.",
        "FILE",
        kind=list[str],
        source=True,
        panel=Panel.MORE_DATA,
    )
    id_column: str | None = option(
        "The column that names a row. By default id, if any.", "NAME", panel=Panel.COLUMNS
    )
    # The default was set by hand.
    rows: int = option("The most rows in the sheet.", "N", 200, kind=int)

    def __post_init__(self) -> None:
        check_first_day(self, "review")
        if self.data is None and self.unlabelled is None:
            raise InputError("There is nothing to review. Give DATA, or --unlabelled texts.")
        if self.rows < 1:
            raise InputError(f"--rows must be 1 or more, not {self.rows}.")


@dataclass(frozen=True)
class PredictOptions(
    WithDevice, WithThresholds, WithOverwrite, WithTextColumns, WithTypedTexts, WithModel
):
    """The options of `predict`."""

    file: Data = argument("A table, or a text on each line. - is standard input.", "FILE|-", None)
    _: dataclasses.KW_ONLY
    output: Location | None = option("Write the rows with their results to this file.", "FILE")
    top_k: int | None = option("Also give this many of the likeliest labels.", "K", kind=int)
    scores: bool = switch("Also give every label's score. In a file, each gets a column.")


@dataclass(frozen=True, kw_only=True)
class ThresholdOptions(WithDevice, WithNoneLabel, WithLabelColumn, WithOutput, WithData, WithModel):
    """The options of `threshold`."""

    accuracy: float | None = option(
        "The accuracy that the answers must keep. By default 0.95, unless --recall is given.",
        "SHARE",
        kind=float,
    )
    recall: Assignments = option(
        "Flag the texts that may have a label, so that this share of its texts is flagged.",
        "LABEL=SHARE",
        kind=list[str],
    )
    per_label: bool = switch("Keep that accuracy for each label on its own.")
    min_familiarity: float | None = option(
        "Mark texts with a lower familiarity as unsure. By default 0.05, with an accuracy.",
        "SHARE",
        kind=float,
    )

    def __post_init__(self) -> None:
        check_share(self.min_familiarity, "--min-familiarity")
        if self.accuracy is not None and not 0 < self.accuracy < 1:
            raise InputError(
                f"--accuracy is {self.accuracy}. Give a fraction under 1, such as 0.95 for 95%."
            )


@dataclass(frozen=True, kw_only=True)
class ExplainOptions(WithDevice, WithTypedTexts, WithModel):
    """The options of `explain`."""

    label: str | None = option("Explain this label, and not the answer.", "NAME")
    html: Location | None = option("Also write an HTML page, with the figures.", "FILE")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(WithDevice, WithLabelColumn, WithOutput, WithModel):
    """The options of `export`."""

    int8: bool = switch("Quantise: smaller and faster, and slightly inexact.")
    fallback: Location | None = option(
        "A better model for the unsure texts.", "MODEL", source=True, panel=Panel.FALLBACK
    )
    validation: Data = option(
        "Rows that choose when to fall back.", "DATA", source=True, panel=Panel.FALLBACK
    )
    max_loss: float | None = option(
        "How far accuracy may fall below the fallback's. By default 0.005, half a point.",
        "SHARE",
        kind=float,
        panel=Panel.FALLBACK,
    )

    def __post_init__(self) -> None:
        if self.fallback is not None and self.validation is None:
            raise InputError(
                "--fallback needs --validation: labelled rows that neither model was trained on, "
                "which choose when to fall back."
            )
        if self.fallback is None and not (self.validation is None and self.max_loss is None):
            raise InputError("--validation and --max-loss apply only with --fallback.")
        if self.max_loss is not None and not 0 <= self.max_loss <= 1:
            raise InputError(
                f"--max-loss is {self.max_loss}. Give a fraction: 0.005 is half a point."
            )


@dataclass(frozen=True, kw_only=True)
class ServeOptions(WithDevice, WithModel):
    """The options of `serve`."""

    host: str = option(
        "The address to listen on. Any but loopback needs a key.", "HOST", "127.0.0.1"
    )
    port: int = option("The port to listen on. 0 takes a free one.", "PORT", 8000, kind=int)
    api_key: str | None = option(
        "The key that clients must send. By default HF_AGN_API_KEY.", "KEY", panel=Panel.ACCESS
    )
    allow_host: Names = option(
        "A name by which clients reach the server.", "NAME", kind=list[str], panel=Panel.ACCESS
    )

    def __post_init__(self) -> None:
        if not 0 <= self.port < 2**16:
            raise InputError(f"--port is {self.port}. Give a number from 0 to 65535.")


@dataclass(frozen=True)
class PushOptions(WithVisibility):
    """The options of `push`."""

    model: Location = argument("A saved or exported model's folder.", "MODEL")
    repo_id: str = argument("owner/name on the Hub.", "REPO_ID")
    _: dataclasses.KW_ONLY
    token: str | None = None  # Not a flag, since other users can read a command line.


@dataclass(frozen=True)
class UpgradeOptions(WithOverwrite, WithModel):
    """The options of `upgrade`."""

    output: Location | None = option("Save it in this folder, and leave MODEL as it is.", "DIR")


@dataclass(frozen=True)
class ExperimentOptions:
    """The options of `experiment`."""

    recipes: Location | Sequence[Location] = argument(
        "YAML files, or built-in studies such as agn-tables.", "RECIPE", kind=list[str]
    )
    output: Location = option("The folder of result rows, tables and plots.", "DIR", "results")
    _: dataclasses.KW_ONLY
    data: Location | None = option("The folder that holds the data sets.", "DIR")
    jobs: int | None = option("Runs at once. By default, up to 4.", "N", kind=int, panel=Panel.RUNS)
    full: bool = switch("Run the recipe's full_grids, which need a GPU.", panel=Panel.RUNS)
    only: Mapping[str, object] | None = option(
        "Run only the part with these values, such as model=cnn.",
        "KEY=VALUE",
        kind=dict,
        panel=Panel.RUNS,
    )
    report_only: bool = switch("Write the tables and plots, and run nothing.", panel=Panel.RUNS)
