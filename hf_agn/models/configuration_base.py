"""The settings that every model in this package has."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, get_args

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from .backbones import saved_tokenizer
from .terms import TERM_KINDS, TOKEN_STRIDE

FORMAT_VERSION = 4
FIRST_PRUNED_VERSION = 4
MAX_SIZE = 16_384
MAX_TOKENS = 1_000_000
MAX_LABELS = 1_000_000
MULTI_LABEL = "multi_label_classification"
# With several labels to a row, one more column of the table counts every row once.
ALL_ROWS = "(all rows)"


def setting(
    default: Any,
    *,
    between: tuple[float, float] | None = None,
    choices: Collection[str] | None = None,
    tunable: bool = True,
) -> Any:
    """Declare a config field with its allowed values. Recipes may set the tunable ones."""
    rules = {"between": between, "choices": choices, "tunable": tunable}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=rules)
    return dataclasses.field(default=default, metadata=rules)


def check_setting(field: dataclasses.Field[Any], value: Any) -> None:
    """Raise a `ValueError` that names the allowed values, unless `value` is among them."""
    between, choices = field.metadata.get("between"), field.metadata.get("choices")
    if value is None and type(None) in get_args(field.type):
        return
    items = value if isinstance(value, list | tuple) else [value]
    if (between or choices) and not items:
        raise ValueError(f"{field.name} is empty. Give it at least one value.")
    for item in items:
        if choices and item not in choices:
            raise ValueError(f"{field.name} is {value!r}. Choose from: {', '.join(choices)}.")
        if between and not (isinstance(item, int | float) and between[0] <= item <= between[1]):
            raise ValueError(
                f"{field.name} is {value!r}. Give a number from {between[0]:,} to {between[1]:,}."
            )


def check_sizes(fields: Mapping[str, Any], largest: Mapping[str, int]) -> None:
    """Refuse a number past `largest`, whose keys are the endings of fields' names."""
    for name, value in fields.items():
        for ending, limit in largest.items():
            if name.endswith(ending) and isinstance(value, int | float) and value > limit:
                raise ValueError(f"{name} is {value:,}, and no model has more than {limit:,}.")


class BaseConfig(PreTrainedConfig):
    """Word vectors, term statistics and the valve. `docs/settings.md` describes each field."""

    keys_to_ignore_at_inference: ClassVar[list[str]] = ["hidden_states", "attentions"]
    _auto_class = "AutoConfig"
    __slots__ = ("_tokenizer",)  # Outside `__dict__`, so that it is neither saved nor compared.

    format_version: int = FORMAT_VERSION

    vocab_size: int = setting(30_522, between=(1, TOKEN_STRIDE - 1), tunable=False)
    vocabulary_digest: str | None = None
    pad_token_id: int | None = 0
    closing_tokens: int = setting(0, between=(0, 16), tunable=False)
    separator_token_id: int | None = setting(None, between=(0, TOKEN_STRIDE), tunable=False)
    marks_second_text: bool = False
    max_tokens: int = setting(256, between=(4, MAX_TOKENS))
    max_counted_tokens: int = setting(4096, between=(4, MAX_TOKENS))

    embedding_size: int = setting(384, between=(1, MAX_SIZE))
    narrowed_size: int = setting(0, between=(0, MAX_SIZE))
    hidden_size: int = setting(240, between=(2, MAX_SIZE))
    dense_size: int = setting(0, between=(0, MAX_SIZE))
    dropout: float = setting(0.1, between=(0, 0.99))
    embedding_dropout: float = setting(0.0, between=(0, 0.99))

    fusion: str = setting("agn", choices=("agn", "self-attention", "none"))
    epsilon: float = setting(0.2, between=(0, 0.5))
    valve_ramp: float = setting(0.02, between=(0, 0.25))
    direct_path: bool = setting(True)

    term_kinds: list[str] = setting(["token", "pair"], choices=TERM_KINDS)
    folds: int = setting(10, between=(0, 100))
    min_count: int = setting(1, between=(1, 1_000_000))
    keep_rare_terms: bool = setting(False)
    count_scaling: str = setting("log_ratio", choices=("log_ratio", "share", "log", "none"))
    latent_per: str = setting("token", choices=("token", "text"))
    text_latent_over: str = setting("positions", choices=("positions", "features"))
    latent_size: int = setting(16, between=(1, MAX_SIZE))
    vnet: str = setting("vae", choices=("vae", "autoencoder"))
    vnet_hidden_size: int = setting(64, between=(1, MAX_SIZE))
    vnet_tokens: int = setting(64, between=(1, MAX_SIZE))
    vnet_steps: int = setting(500, between=(1, 10_000_000))
    vnet_reconstruction_weight: float = setting(50.0, between=(0, 1_000_000))

    num_terms: int = setting(0, between=(0, 2**32), tunable=False)
    num_entries: int = setting(0, between=(0, 2**32), tunable=False)
    num_weighted_terms: int = setting(0, between=(0, 2**32), tunable=False)
    has_rare_terms: bool = False

    label_weights: list[float] | None = setting(None, between=(0, 1e9), tunable=False)
    thresholds: list[float] | None = setting(None, between=(0, 1), tunable=False)

    text_columns: list[str] | None = None
    text_pair_column: str | None = None
    label_column: str | None = None
    data_sets: list[Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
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
        if not isinstance(self.format_version, int) or self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {self.format_version}, and this hf-agn reads up to "
                f"version {FORMAT_VERSION}. Upgrade hf-agn to open it."
            )
        for field in dataclasses.fields(self):
            check_setting(field, getattr(self, field.name))
        if self.folds == 1:
            raise ValueError("folds is 1. Give 2 or more, or 0 to count every row for itself too.")
        if len(set(self.term_kinds)) < len(self.term_kinds):
            raise ValueError(f"term_kinds is {self.term_kinds}. Name each kind once.")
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
    def tunable_fields(cls) -> dict[str, dataclasses.Field[Any]]:
        return {f.name: f for f in dataclasses.fields(cls) if f.metadata.get("tunable")}

    def to_dict(self) -> dict[str, Any]:
        """As in `transformers`, but without the folder that an encoder was loaded from."""
        fields: dict[str, Any] = super().to_dict()
        for name in self.sub_configs:
            if isinstance(fields.get(name), dict):
                fields[name].pop("_name_or_path", None)
        return fields

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase | None:
        """The one that the model was built or saved with. Counting needs it to find identifiers."""
        if getattr(self, "_tokenizer", None) is None:
            self.tokenizer = saved_tokenizer(self.name_or_path, self.vocabulary_digest)
        return self._tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: PreTrainedTokenizerBase | None) -> None:
        self._tokenizer = tokenizer

    @property
    def label_names(self) -> list[str]:
        names: dict[Any, str] = self.id2label or {}
        return [names[index] for index in range(len(names))]

    @property
    def multi_label(self) -> bool:
        return self.problem_type == MULTI_LABEL

    @property
    def count_columns(self) -> list[str]:
        return self.label_names + [ALL_ROWS] * self.multi_label

    @property
    def vector_size(self) -> int:
        """The size of a word vector as a network gets it."""
        return self.narrowed_size or self.embedding_size

    @property
    def uses_statistics(self) -> bool:
        return self.fusion == "agn"

    @property
    def uses_direct_path(self) -> bool:
        return self.uses_statistics and self.direct_path

    @property
    def token_limit(self) -> int:
        """The most tokens that any part reads. Counting is cheap, so the direct path reads on."""
        return max(self.max_tokens, self.max_counted_tokens if self.uses_direct_path else 0)

    @property
    def vnet_input_size(self) -> int:
        token_size = len(self.term_kinds) * (len(self.label_names) + 1)
        return token_size * (self.vnet_tokens if self.latent_per == "text" else 1)
