"""The settings of a training run, in groups. Those of the model itself are fields of its config.

A recipe names them by their flat keys. The defaults here are those of the `default` recipe, whose
file adds its dropouts and what differs between kinds of model. The defaults and the upper bounds
were set by hand. docs/methods/benchmarks.md measures the recipe and its main parts, not each value.

Each group's docstring is a heading in docs/reference/settings.md.
"""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from hf_agn.models.setting import POSITIVE, setting

AUTO = "auto"
FROM_ZERO = (0, math.inf)
FROM_ONE = (1, math.inf)


@dataclass(frozen=True)
class BackboneSettings:
    """What the model is built from"""

    model: str = setting(
        AUTO,
        "An encoder's Hub id or folder, or a small model such as `cnn`, `lstm` or `adasent`. "
        "`auto` takes the candidate that suits the rows best.",
    )
    word_vectors: str = setting(
        AUTO,
        "An encoder with its tokenizer, a word2vec or GloVe text file, or `random`. `auto` takes "
        "the candidate whose vectors suit the rows best.",
        only_for="word vectors",
    )
    candidates: list[str] = setting(
        ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"],
        "The encoders that `auto` tries.",
        only_for="auto",
    )
    gpu_candidates: list[str] = setting(
        ["intfloat/e5-base-v2", "FacebookAI/roberta-base"],
        "The encoders that `auto` also tries on a CUDA GPU. One that wins learns at 0.3 of the "
        "rate. Setting `candidates` empties this, unless you give both.",
        only_for="auto",
    )
    multilingual_candidates: list[str] = setting(
        ["sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"],
        "The encoders that `auto` also tries if the first cannot read a tenth of the texts.",
        only_for="auto",
    )
    own_prompt_and_pooling: bool = setting(
        True,
        "Where `prompt` or `pooling` is `null`, take the one that the encoder was made for.",
        only_for="encoder",
    )
    depth: PositiveInt | Literal["auto", "all"] = setting(
        AUTO,
        "How many layers of the encoder are kept. `auto` cuts one that was chosen for 2,000 short "
        "texts or more on a CPU, if a lower layer does nearly as well as its last.",
        only_for="encoder",
    )
    trained_layers: NonNegativeInt | Literal["auto", "all"] = setting(
        AUTO,
        "How many of the top layers learn. `all` includes the embeddings. `auto` is none for under "
        "30 rows with one label each, and otherwise 4 on a CPU and `all` on a GPU.",
        only_for="encoder",
    )
    fit_long_texts: bool = setting(
        True,
        "If the texts are long, turn on `distinct_terms`, and for an encoder choose `max_tokens` "
        "and `tail_tokens` by a trial and lower `epochs` and `batch_size`. What you set stays.",
    )
    clean: str = setting(
        AUTO,
        "What the model removes from each text: `quotes`, `signatures`, `quotes,signatures` or "
        "`none`. `auto` removes them if the rows look like e-mail and score no worse.",
    )
    vocabulary_size: int = setting(
        50_000,
        "The most words in a tokenizer that is trained on the data.",
        between=(3, math.inf),
        only_for="own vocabulary",
    )
    kim_cleaning: bool = setting(
        False,
        "The trained tokenizer cleans text as Kim (2014) did, but keeps non-ASCII letters.",
        only_for="own vocabulary",
        paper_switch=True,
    )


@dataclass(frozen=True)
class LoopSettings:
    """Epochs and batches"""

    seed: int = setting(
        0,
        "Decides the split, the initial weights and the order of the batches.",
        between=(0, 2**32 - 1),
    )
    validation_share: float = setting(
        0.1,
        "The share of rows that is set aside when no validation rows are given. Setting it sets "
        "`cross_validate_below` to 0, unless you give both.",
        between=(0, 1),
        excluding=(0, 1),
    )
    cross_validate_below: int = setting(
        0,
        "With fewer rows than this, and fewer than 100 validation rows given, `train` calibrates "
        "by cross-validation and learns from every row.",
        between=(0, 100_000),
    )
    epochs: int = setting(
        6,
        "The most passes over the rows. Setting it sets `min_steps` to 0, unless you give both.",
        between=FROM_ONE,
    )
    hard_rows: bool | Literal["auto"] = setting(
        False,
        "With 2,000 short texts or more, of one label each, on a CPU: an epoch has half of the "
        "rows. Two cover them all, and later ones draw them by their error. `auto` does so if the "
        "chosen encoder's estimate is 60% or more. Setting `epochs` turns it off, unless you give "
        "both.",
    )
    min_steps: int = setting(
        400,
        "A small file gets more epochs until it has had this many steps, or four times as many "
        "for multi-label. It gets at most 50 epochs, or 20 after a head start.",
        between=FROM_ZERO,
    )
    steps_per_label: int | None = setting(
        None,
        "After a head start, `min_steps` is lowered to this many for each label. Setting "
        "`min_steps` sets this to `null`, unless you give both.",
        between=FROM_ONE,
        only_for="head start",
    )
    patience: int = setting(
        3,
        "Stop after this many epochs without a better one. It grows when `min_steps` adds epochs.",
        between=FROM_ONE,
    )
    best_epoch_by: str = setting(
        "accuracy",
        "The metric that picks the epoch. For multi-label, `accuracy` stands for micro F1.",
        choices=("accuracy", "macro_f1"),
    )
    tolerated_rows: int = setting(
        2,
        "Training keeps a later epoch unless it gets clearly more validation rows wrong. This is "
        "how many more it may miss. Above 0, very short epochs are also validated less often.",
        between=FROM_ZERO,
    )
    batch_size: int = setting(
        32, "The rows in a batch, over all processes and GPUs.", between=FROM_ONE
    )
    class_weights: str = setting(
        "rare",
        "`rare` gives more weight in the loss to the labels that have far fewer rows than the "
        "rest. `balanced` makes every label weigh the same.",
        choices=("rare", "balanced", "none"),
    )
    weight_averaging: bool = setting(
        True, "Validate and save a running average of the weights, and not the last step's."
    )
    mixed_precision: bool = setting(
        True, "Train in 16 bits on a GPU, and train an encoder in bf16 on a CPU that has it."
    )
    checkpoint_minutes: float = setting(
        10.0,
        "The most time between checkpoints. Each validation also makes one.",
        between=FROM_ZERO,
    )


@dataclass(frozen=True)
class OptimizationSettings:
    """The optimizer"""

    optimizer: str = setting(
        "adam", "`adam` has decoupled weight decay.", choices=("adam", "adagrad")
    )
    learning_rate: float = setting(
        2e-3, "The extractor's rate, and that of any part whose own is `null`.", **POSITIVE
    )
    top_layers_learning_rate: float | None = setting(
        None,
        "An encoder's rate when only its top layers learn. Setting `learning_rate` sets this to "
        "`null`, unless you give both.",
        only_for="encoder",
        **POSITIVE,
    )
    head_learning_rate: float | None = setting(
        None, "The rate of the gate, the classifier and AdaSent's pyramid.", **POSITIVE
    )
    word_vector_learning_rate: float | None = setting(
        0.0,
        "The rate of pretrained word vectors. 0 freezes them. Random vectors always learn.",
        between=FROM_ZERO,
        only_for="word vectors",
    )
    direct_path_learning_rate: float | None = setting(
        1e-2, "The rate of the direct path's weights.", between=FROM_ZERO, only_for="statistics"
    )
    schedule: str = setting(
        "linear", "`linear` lets the rates fall to 0.", choices=("linear", "constant")
    )
    warmup_share: float = setting(
        0.1,
        "The share of the steps over which the rates rise from 0.",
        between=(0, 1),
        excluding=(1,),
    )
    weight_decay: float = setting(0.01, "It applies to matrices only.", between=FROM_ZERO)
    max_grad_norm: float = setting(
        1.0, "Gradients are clipped to this norm. 0 turns that off.", between=FROM_ZERO
    )


@dataclass(frozen=True)
class HeadSettings:
    """The classifier"""

    head_start: bool = setting(
        False,
        "Start the classifier as a logistic regression on the untrained model's features. It "
        "applies with one label to a row, and a `dense_size` of 0.",
    )
    head_start_scale: float = setting(
        1.0,
        "With few rows, this multiplies the head start's weights and the gate's learning rate, "
        "so that the encoder still has something to learn. Many labels raise it.",
        between=(0, 1),
        excluding=(0,),
        only_for="head start",
    )
    label_name_weight: float = setting(
        0.0,
        "The most that the labels' names may add to the head start. 0 ignores them.",
        between=(0, 100),
        only_for="head start",
    )
    calibrate: bool = setting(True, "Calibrate the scores on the validation rows after training.")


@dataclass(frozen=True)
class StatisticsSettings:
    """Fitting the statistics"""

    linear_path: bool = setting(True, "Fit the linear path after training.", only_for="statistics")
    num_proc: int = setting(
        1, "The worker processes that count terms and attach statistics.", between=(1, 1024)
    )
    shuffled_counts: float = setting(
        0.0,
        "The share of terms whose counts are swapped at random, as in the AGN paper's attack. It "
        "needs `folds` to be 0.",
        between=(0, 1),
        only_for="statistics",
        paper_switch=True,
    )


@dataclass(frozen=True)
class DistillSettings:
    """Distilling"""

    augmented_rows: int = setting(
        40_000,
        "How many altered copies of the texts the teacher scores, with at most 30 of one row.",
        between=FROM_ZERO,
        only_for="distill",
    )
    teacher_temperature: float = setting(
        2.0,
        "Flattens the teacher's scores. It does not apply to multi-label.",
        only_for="distill",
        **POSITIVE,
    )
