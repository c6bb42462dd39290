"""What each command prints with `--json`, and its function returns. Rates are fractions of 1."""

from typing import Literal, NotRequired, TypedDict


class RankedLabel(TypedDict):
    """One of a text's likeliest labels."""

    label: str
    score: float


class Prediction(TypedDict, total=False):
    """The answer for one text: `label` and `score`, or if multi-label `labels` and `scores`."""

    label: str
    score: float
    labels: list[str]
    scores: list[float]
    top: list[RankedLabel]  # with `top_k`
    unsure: bool  # with a policy, a none label, `min_confidence` or `min_familiarity`
    familiarity: float | None  # the share of the validation rows with a higher outlier score
    parent: str | None  # with `unsure` and nested labels: a sure parent of an unsure answer
    expected: float  # with ordered labels: the mean level
    flagged: list[str]  # after `threshold --recall`: which of those labels the text may have
    label_scores: dict[str, float]  # with `scores`


class WrittenFile(TypedDict):
    """The file that `predict_file` wrote."""

    output: str
    rows: int


class Word(TypedDict, total=False):
    """A word of an explained text. The keys after `part` come only from a saved model."""

    word: str
    start: int
    end: int
    contribution: float
    is_estimate: bool  # only there if the word was not taken out by itself
    column: str  # if it is the token of a feature column's cell
    part: int  # in a pair, 0 or 1
    counts: dict[str, int]
    valve: float | None
    attention: float | None
    attention_without_statistics: float | None


class PyramidView(TypedDict):
    """AdaSent's weight for each level of its pyramid, and how it composed each node."""

    tokens: list[str]
    level_beliefs: list[float]
    composition_weights: list[list[list[float]]]


class Explanation(TypedDict):
    """One text's label and score, with each word's contribution to it."""

    text: str
    text_pair: NotRequired[str]
    label: str
    score: float
    labels: NotRequired[list[str]]  # multi-label
    answer: NotRequired[RankedLabel]  # the likeliest label, if another one is explained
    tokens: int  # the text's length, up to a little past what the model reads
    words: list[Word]
    pyramid: NotRequired[PyramidView]  # AdaSent


class LabelMetrics(TypedDict):
    """The metrics of one label. `rows` is its support."""

    precision: float
    recall: float
    f1: float
    rows: int


class CoveragePoint(TypedDict):
    """The share of rows that a confidence threshold answers, and the accuracy on those."""

    min_confidence: float
    answered: float
    accuracy: float


class PartMetrics(TypedDict):
    """The metrics of one level of nested labels, or of the rows with one value in a column."""

    rows: int
    accuracy: float
    accuracy_interval: list[float]
    macro_f1: float


class RecallMetrics(TypedDict):
    """How a label that must not be missed is flagged."""

    min_score: float
    promised: float | None
    rows: int  # that have the label
    recall: float | None  # the share of those that is flagged for it
    flagged: float  # the share of all the rows that is


class Metrics(TypedDict, total=False):
    """A model's metrics on labelled rows, and then facts about those rows."""

    rows: int
    accuracy: float
    micro_f1: float  # multi-label
    macro_f1: float
    per_label: dict[str, LabelMetrics]
    mean_error: float  # this and the next two, with ordered labels
    within_one: float
    kappa: float | None  # quadratic-weighted. `None` if all rows and answers have one label
    accuracy_interval: list[float]
    copies: int  # the rows that repeat another. No interval or threshold counts them
    unmeasured_labels: list[str]
    calibration_error: float
    coverage: list[CoveragePoint]
    for_accuracy: dict[str, CoveragePoint | None]
    rows_needed: dict[str, int]  # for each of those accuracies: the fewest rows that can show it
    answered: float  # this and the next, if answers can be unsure
    answered_accuracy: float | None
    none_rows: int  # this and the next, if some rows' label means "none of these"
    none_turned_away: float
    recall: dict[str, RecallMetrics]  # this and the next, if the policy flags labels
    flagged: float  # the share of the rows that are flagged for any
    levels: list[PartMetrics]  # of nested labels, from the top one to the labels themselves
    parent_answered: float  # the share of the rows that are unsure, but get a parent
    parent_accuracy: float | None
    by: dict[str, PartMetrics]  # with `by`
    left_out: int
    overlap: int | None  # with the training rows. From a saved model, an estimate or `None`
    trained_on: bool  # only there, and true, if the model is found to have been trained on them


class LabelPolicy(TypedDict):
    """One label's threshold. `min_confidence` is `None` if the label is always unsure."""

    min_confidence: float | None
    rows: int  # for which it was the answer
    answered: float
    accuracy: float | None


class ThresholdResult(TypedDict):
    """From `threshold`. `answered` and `accuracy` are on the given rows, `promised` on new ones."""

    output: str
    rows: int
    promised: float | None  # the accuracy, unless only recalls were asked for
    answered: float
    accuracy: float | None  # `None` if every row is unsure
    min_confidence: float  # with `per_label`, the lowest
    min_familiarity: float | None
    per_label: NotRequired[dict[str, LabelPolicy]]
    recall: NotRequired[dict[str, RecallMetrics]]
    flagged: NotRequired[float]  # the share of the rows that are flagged for any label


class Suspect(TypedDict):
    """A row whose label may be wrong, with the label that the other rows suggest."""

    line: int
    text: str
    text_pair: NotRequired[str]
    label: str | list[str]
    suggested: str | list[str]
    disagreement: float


class HelpfulColumn(TypedDict):
    """A column that says something of the label which the words do not."""

    column: str
    gain: float  # in the accuracy of a simple classifier on words
    decides_label: bool  # whether it nearly does so alone, as one that is filled in later would


class DataSummary(TypedDict):
    """From `inspect`: the columns that were chosen, and counts of the rows and labels."""

    rows: int
    text_column: str | list[str]
    label_column: str | list[str] | None
    labels: dict[str, int]
    columns: list[str]
    words: dict[str, int]  # min, median and max
    duplicates: int
    left_out: int
    text_pair_column: NotRequired[str]
    multi_label: NotRequired[bool]
    groups: NotRequired[int]
    feature_columns: NotRequired[list[str]]
    helpful_columns: NotRequired[list[HelpfulColumn]]
    suspects: NotRequired[list[Suspect]]


class UpgradeResult(TypedDict):
    """From `upgrade`: where the model was saved, and whether it was changed."""

    output: str
    mended_cleaning: bool  # whether it had the faulty patterns of 0.2.0


class PushResult(TypedDict):
    """From `push`: the repository, and the commit and files that were uploaded."""

    repo_id: str
    url: str
    private: bool
    commit: str
    files: list[str]


class Candidate(TypedDict):
    """An encoder that `auto` tried."""

    model: str
    estimate: float  # its frozen features' accuracy on a sample of the training rows


class TrainingSummary(TypedDict, total=False):
    """Facts about a run. An update that trains no network has just `rows` and `left_out`."""

    rows: int
    left_out: int
    cut_texts: int
    epochs: int
    best_epoch: int
    parameters: int
    seconds_per_epoch: float | None
    processes: int
    device: str
    encoder: str | None  # from `train`: the encoder, or the one whose word vectors are used
    candidates: list[Candidate]  # from `train`: those that `auto` tried
    cleaning: list[str]  # from `train`: what the model removes from a text
    trained_layers: int | str  # of an encoder
    folds: int  # if the validation figures come from cross-validation
    guessed_rows: int  # the unlabelled texts that were learnt from


class SplitMetrics(TypedDict):
    """The metrics on the validation and test rows, or `None` where there are none."""

    validation: Metrics | None
    test: Metrics | None


class InboxLabel(TypedDict):
    """The share of the unlabelled texts that get a label, and the words that set those apart."""

    share: float
    words: list[str]


class InboxSummary(TypedDict):
    """What a model that has had no labelled rows makes of the unlabelled texts."""

    texts: int
    labels: dict[str, InboxLabel]
    without_texts: list[str]  # the labels that no text seems to have
    confusable: list[list[str]]  # pairs of labels that it cannot tell apart


class TrainResult(SplitMetrics):
    """From `train`: the metrics, the model's folder, and facts about the run."""

    output: str
    training: TrainingSummary
    inbox: NotRequired[InboxSummary]
    hub: NotRequired[PushResult]


class DistillResult(TrainResult):
    """From `distill`: the student's results, and the teacher's metrics on the same rows."""

    teacher: SplitMetrics


class OldLabels(TypedDict):
    """The old labels' accuracy around an update. On made-up rows, only the change means much."""

    measured_on: Literal["validation rows", "made-up rows"]
    rows: int
    before: float
    after: float


UpdateMethod = Literal["adjusted", "fine-tuned", "counted", "copied"]


class UpdateResult(TrainResult):
    """From `update`: the new model's results, and what changed."""

    method: UpdateMethod
    before: Metrics | None  # the source's, on the validation rows
    old_labels: OldLabels | None
    learnt: float | None  # the share of the given rows that now get their own label
    new_labels: list[str]
    renamed: dict[str, str]
    worse_labels: list[str]
    skipped: bool  # whether the model had learnt these very rows already


class LabelChange(TypedDict):
    """One label's recall under the old model and the new."""

    rows: int
    old: float
    new: float


class FlippedRow(TypedDict):
    """A row that only one of two models gets right, with the answer of each."""

    line: int
    text: str  # its start, with addresses and long numbers masked
    label: str | list[str]
    old: str | list[str]
    new: str | list[str]


class Difference(TypedDict):
    """Two models' accuracies on the same rows. The 95% `interval` is that of `new` less `old`."""

    rows: int
    old: float
    new: float
    difference: float
    interval: list[float]
    verdict: Literal["better", "worse", "unclear"]
    fixed: int  # the rows that only the new model gets right
    broken: int


class OldAndNew(TypedDict):
    """One metric of the old model and of the new."""

    old: float | None
    new: float | None


class Comparison(Difference):
    """From `compare`: the difference on all rows, and then by label and by row."""

    copies: int  # the rows that repeat another. No interval or verdict counts them
    shared: Difference | None  # on the labels that both models have, if theirs differ
    old_labels: Difference | None  # on the old model's labels, if the new one adds any
    added_labels: list[str]
    removed_labels: list[str]
    per_label: dict[str, LabelChange]
    mean_error: NotRequired[OldAndNew]  # this and the next two, with ordered labels
    within_one: NotRequired[OldAndNew]
    kappa: NotRequired[OldAndNew]
    fixed_rows: list[FlippedRow]  # at most 100 of each
    broken_rows: list[FlippedRow]
    trained_on: list[str]  # "old" or "new", for a model that has seen the rows: no verdict then
    failed: bool  # with `fail_if_worse`


class ShareChange(TypedDict):
    """A label's share of the predictions, on the validation rows and on the new texts."""

    usual: float
    now: float


class DriftResult(TypedDict):
    """From `drift`. The shares are `None` if the model saved nothing of its validation rows."""

    rows: int
    drifted: bool
    signs: list[Literal["familiarity", "labels", "terms", "language"]]  # what raised the alarm
    unfamiliar_share: float | None  # of the texts with a familiarity under 0.05
    usual_unfamiliar_share: float | None
    foreign_share: float  # of the texts, in a language that the model cannot read
    changed_labels: dict[str, ShareChange]
    new_terms: list[str]
    new_term_rows: list[int]  # how many texts have each


class ReviewResult(TypedDict):
    """From `review`: the sheet, and how many rows of each kind it has."""

    output: str
    rows: int
    suspects: int
    unlabelled: int


class CascadeResult(TypedDict):
    """How a model with a fallback does on the validation rows. The fallback is the teacher."""

    fall_back_below: float
    student_share: float
    accuracy: float
    accuracy_interval: list[float]
    student_accuracy: float
    teacher_accuracy: float
    rows: int


class ExportResult(TypedDict):
    """From `export`: the folder, its size, and how far its scores are from the model's."""

    output: str
    int8: bool
    bytes: int
    tolerance: float
    term_table: bool  # whether the student's compiled back end serves it
    compiled_tokenizer: bool
    cascade: CascadeResult | None


class ExperimentResult(TypedDict):
    """From `experiment`: how many runs finished, and the paths of the reports."""

    runs: int
    finished: int
    failures: list[dict[str, str]]  # each with its `run` and `error`
    reports: list[str]
