"""The settings that every model in this package has."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar, cast

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from .backbones import saved_tokenizer
from .kinds import ModelKind, kind_of
from .setting import Fields, SettingField, check_setting, rules_of, setting
from .terms import TERM_KINDS, TOKEN_STRIDE

FORMAT_VERSION = 5
FIRST_PRUNED_VERSION = 4  # the first format that leaves out rare terms
# Generous limits, set by hand, so that a damaged config cannot ask for all the memory.
MAX_SIZE = 16_384
MAX_TOKENS = 1_000_000
MAX_LABELS = 1_000_000
# A multi-label model's count table has one more column, which counts every row once.
ALL_ROWS = "(all rows)"
OF_THE_PAPER = {"only_for": "statistics", "paper_switch": True}

Number = float | int


def check_sizes(fields: Mapping[str, object], largest: Mapping[str, int]) -> None:
    """Raise a `ValueError` for a number that is too large.

    Args:
        fields: A config's values by name.
        largest: The limit for each ending of a field's name, such as `"num_labels"`.
    """
    for name, value in fields.items():
        for ending, limit in largest.items():
            if name.endswith(ending) and isinstance(value, int | float) and value > limit:
                raise ValueError(f"{name} is {value:,}, and no model has more than {limit:,}.")


@strict(accept_kwargs=True)
class BaseConfig(PreTrainedConfig):
    """The config that AGN and AdaSent share: word vectors, term statistics, valve and task."""

    keys_to_ignore_at_inference: ClassVar[list[str]] = ["hidden_states", "attentions"]
    _auto_class = "AutoConfig"
    __slots__ = ("_tokenizer",)  # Outside `__dict__`, so that it is neither saved nor compared.

    format_version: int = FORMAT_VERSION

    # These follow from the tokenizer.
    vocab_size: int = setting(30_522, between=(1, TOKEN_STRIDE - 1))
    vocabulary_digest: str | None = None
    pad_token_id: int | None = 0
    closing_tokens: int = setting(0, between=(0, 16))
    separator_token_id: int | None = setting(None, between=(0, TOKEN_STRIDE))
    marks_second_text: bool = False

    # A user may change each setting that has a description. `docs/methods` discusses the defaults.
    fusion: str = setting(
        "agn",
        "What follows the extractor. Only `agn` has counts. AdaSent has no `self-attention`.",
        choices=("agn", "self-attention", "none"),
    )
    max_tokens: int = setting(
        256,
        "The window: how many tokens the network reads. An encoder's own limit lowers it.",
        between=(4, MAX_TOKENS),
    )
    tail_tokens: int = setting(
        0,
        "How many of the window's tokens are taken from the end of a longer text.",
        between=(0, MAX_TOKENS),
    )
    max_counted_tokens: int = setting(
        4096,
        "How many tokens the direct and linear paths read, and where a longer text ends for "
        "`tail_tokens`. It needs `direct_path` or a tail.",
        between=(4, MAX_TOKENS),
        only_for="statistics",
    )

    embedding_size: int = setting(
        384,
        "The size of the word vectors. Larger pretrained ones are reduced to it by PCA.",
        between=(1, MAX_SIZE),
        only_for="word vectors",
    )
    narrowed_size: int = setting(
        0,
        "A learnt linear map narrows the word vectors to this size. 0 leaves them whole.",
        between=(0, MAX_SIZE),
        only_for="word vectors",
    )
    hidden_size: int = setting(
        240, "The size of each token's features.", between=(2, MAX_SIZE), only_for="word vectors"
    )
    dense_size: int = setting(
        0, "The size of a hidden layer in the classifier, or 0 for none.", between=(0, MAX_SIZE)
    )
    dropout: Number = setting(0.1, "Dropout before the classifier's last layer.", between=(0, 0.99))
    embedding_dropout: Number = setting(
        0.0, "Dropout on the word vectors.", between=(0, 0.99), only_for="word vectors"
    )

    epsilon: Number = setting(
        0.2,
        "How far from 0.5 the valve is open. 0 lets no statistics in, and 0.5 lets all in.",
        between=(0, 0.5),
        only_for="statistics",
    )
    direct_path: bool = setting(
        True, "Add the counts' evidence straight to the logits.", only_for="statistics"
    )
    distinct_terms: bool = setting(
        False,
        "The linear path takes a term once, however often a text repeats it.",
        only_for="statistics",
    )
    term_kinds: list[str] = setting(
        ["token", "pair"], "What is counted.", choices=TERM_KINDS, only_for="statistics"
    )
    min_count: int = setting(
        1,
        "A rarer term is not stored. Above 3, it also raises the texts that a pair or word needs.",
        between=(1, 1_000_000),
    )
    latent_size: int = setting(
        16, "The size of the V-Net's latent.", between=(1, MAX_SIZE), only_for="statistics"
    )
    vnet_hidden_size: int = setting(
        64, "The size of the V-Net's hidden layer.", between=(1, MAX_SIZE), only_for="statistics"
    )
    vnet_steps: int = setting(
        500,
        "The V-Net's training steps, on batches of 256.",
        between=(1, 10_000_000),
        only_for="statistics",
    )

    keep_rare_terms: bool = setting(
        False,
        "Store every term. Such a model gives its training texts away, and cannot be made public.",
        paper_switch=True,
    )
    folds: int = setting(
        10,
        "A training row gets the counts of the other folds. With 0 it sees its own label.",
        between=(0, 100),
        excluding=(1,),
        **OF_THE_PAPER,
    )
    valve_ramp: Number = setting(
        0.02,
        "Half the width of the ramp at the valve's edge. 0 is the paper's step.",
        between=(0, 0.25),
        **OF_THE_PAPER,
    )
    count_scaling: str = setting(
        "log_ratio",
        "What the V-Net sees of a term's counts. With `none` it sees the counts themselves.",
        choices=("log_ratio", "share", "log", "none"),
        **OF_THE_PAPER,
    )
    latent_per: str = setting(
        "token",
        "One latent for each token, or one for the whole text.",
        choices=("token", "text"),
        **OF_THE_PAPER,
    )
    text_latent_over: str = setting(
        "positions",
        "With one latent for a text, whether the statistics vary by position or by feature.",
        choices=("positions", "features"),
        **OF_THE_PAPER,
    )
    vnet: str = setting("vae", "The kind of V-Net.", choices=("vae", "autoencoder"), **OF_THE_PAPER)
    vnet_tokens: int = setting(
        64,
        "With one latent for a text, the length that its counts are cut or padded to.",
        between=(1, MAX_SIZE),
        **OF_THE_PAPER,
    )
    vnet_reconstruction_weight: Number = setting(
        50.0,
        "The weight of the V-Net's squared error against its KL divergence.",
        between=(0, 1_000_000),
        **OF_THE_PAPER,
    )

    # Counting and training fill in the rest.
    num_terms: int = setting(0, between=(0, 2**32))
    num_entries: int = setting(0, between=(0, 2**32))
    num_weighted_terms: int = setting(0, between=(0, 2**32))
    has_rare_terms: bool = False
    borrowed_counts: dict[str, dict[str, Number]] | None = None

    label_weights: list[Number] | None = setting(None, between=(0, 1e9))
    thresholds: list[Number] | None = setting(None, between=(0, 1))

    # The fields of `StoredTask` in `hf_agn/task/stored.py` are among those from here on. A saved
    # model's code cannot import that, so a test keeps the two in step.
    text_columns: list[str] | None = None
    text_pair_column: str | None = None
    label_column: str | None = None
    html_to_text: bool = False
    feature_columns: list[Fields] | None = None
    data_sets: list[Fields] | None = None

    none_label: str | None = setting(None, may_be_empty=True)
    label_order: list[str] | None = None
    policy: Fields | None = None
    has_label_means: bool = False
    strangeness_weights: dict[str, Number] | None = None
    strangeness_quantiles: list[Number] | None = None
    baseline: Fields | None = None
    probe: list[list[Number]] | None = None

    def __post_init__(self, **kwargs: object) -> None:
        """Check the fields, bring an older format up to date, and list the Auto classes."""
        check_sizes(kwargs, {"num_labels": MAX_LABELS})  # A name is about to be made for each.
        super().__post_init__(**kwargs)
        self.check()
        if self.format_version < FIRST_PRUNED_VERSION:
            self.has_rare_terms = self.num_terms + self.num_weighted_terms > 0
        # The other fields that a version added have the defaults by which earlier ones behaved.
        self.format_version = FORMAT_VERSION
        # `save_pretrained` lists only the class that it saves; a folder should open with all three.
        family = type(self).__name__.removesuffix("Config")
        modeling = f"modeling_{self.model_type}.{family}"
        self.auto_map = {
            "AutoConfig": f"configuration_{self.model_type}.{family}Config",
            "AutoModel": f"{modeling}Model",
            "AutoModelForSequenceClassification": f"{modeling}ForSequenceClassification",
        }

    def check(self) -> None:
        """Raise a `ValueError` for a setting that no model could be built with."""
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {self.format_version}, and this hf-agn reads up to "
                f"version {FORMAT_VERSION}. Upgrade hf-agn to open it."
            )
        for field in dataclasses.fields(self):
            check_setting(field, getattr(self, field.name))
        if len(set(self.term_kinds)) < len(self.term_kinds):
            raise ValueError(f"term_kinds is {self.term_kinds}. Name each kind once.")
        if self.tail_tokens and self.tail_tokens + self.closing_tokens >= self.max_tokens:
            raise ValueError(
                f"tail_tokens is {self.tail_tokens}, which leaves nothing of a window of "
                f"{self.max_tokens} for the text's start. Lower it, or raise max_tokens."
            )
        if self.problem_type == "regression":
            raise ValueError("problem_type is regression, but these models only classify.")
        for name in ("label_weights", "thresholds"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self.label_names):
                raise ValueError(
                    f"{name} has {len(values)} values for {len(self.label_names)} labels. When "
                    f"you change the labels, pass {name}=None."
                )

    @classmethod
    def tunable_fields(cls) -> dict[str, SettingField]:
        """Return the fields that a user may set, by name: those with a description."""
        return {f.name: f for f in dataclasses.fields(cls) if rules_of(f).meaning}

    def to_dict(self) -> Fields:
        """Return the fields as `transformers` does, but without an encoder's local path."""
        fields: Fields = super().to_dict()
        for name in self.sub_configs:
            if isinstance(fields.get(name), dict):
                fields[name].pop("_name_or_path", None)
        return fields

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase | None:
        """The model's tokenizer, loaded on first use, or `None` if no matching one was saved.

        Counting needs it to find the e-mail addresses and long numbers that it leaves out.
        """
        if getattr(self, "_tokenizer", None) is None:
            self.tokenizer = saved_tokenizer(self.name_or_path, self.vocabulary_digest)
        return self._tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: PreTrainedTokenizerBase | None) -> None:
        self._tokenizer = tokenizer

    @property
    def network(self) -> str:
        """The network's name, such as `cnn`, `encoder` or `adasent`."""
        return self.model_type

    @property
    def label_names(self) -> list[str]:
        """The labels, in the order of their ids."""
        names = cast(dict[int, str], self.id2label or {})
        return [names[index] for index in range(len(names))]

    @property
    def kind(self) -> ModelKind:
        """The object that computes the loss and probabilities: single-label or multi-label."""
        return kind_of(self.problem_type)

    @property
    def count_columns(self) -> list[str]:
        """The names of the count table's columns, one for each label.

        A multi-label model has one more at the end, under which every row is counted once.
        """
        return self.label_names if self.kind.is_exclusive else [*self.label_names, ALL_ROWS]

    @property
    def vector_size(self) -> int:
        """The size of a word vector as a network gets it."""
        return self.narrowed_size or self.embedding_size

    @property
    def uses_statistics(self) -> bool:
        """Whether the model has term counts, a V-Net and a gate."""
        return self.fusion == "agn"

    @property
    def uses_direct_path(self) -> bool:
        """Whether the counts' evidence is also added straight to the logits."""
        return self.uses_statistics and self.direct_path

    @property
    def token_limit(self) -> int:
        """The most tokens of a text that the model reads.

        That is the network's window, or with a direct path the limit on counted tokens, if larger.
        """
        reads_on = self.uses_direct_path or self.tail_tokens > 0
        return max(self.max_tokens, self.max_counted_tokens if reads_on else 0)

    @property
    def vnet_input_size(self) -> int:
        """The size of the V-Net's input, for one token or for a whole text."""
        token_size = len(self.term_kinds) * (len(self.label_names) + 1)
        return token_size * (self.vnet_tokens if self.latent_per == "text" else 1)
