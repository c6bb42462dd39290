"""The configuration of the Adaptive Gate Network."""

from typing import ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from .configuration_base import MAX_LABELS, BaseConfig, check_sizes
from .setting import Fields, setting
from .terms import TOKEN_STRIDE

# Upper bounds on the fields of an encoder's config with these endings, since building it takes
# memory for them even before it has weights. Set by hand, far above any real encoder.
MAX_ENCODER_SIZES = {"layers": 1024, "_layer": 1024, "num_labels": MAX_LABELS, "embeddings": 2**24}

POOLINGS = ("max", "mean", "first", "last", "ends")
ATTENTION_SWITCH = {"only_for": "attention", "paper_switch": True}


@strict(accept_kwargs=True)
class AGNConfig(BaseConfig):
    """Describes an AGN model: its extractor, its statistics and how the two are fused.

    `AGNForSequenceClassification.from_backbone` fills in the fields that follow from the tokenizer
    and the encoder.

    Args:
        extractor: A small extractor's name, such as `cnn`.
        encoder_config: The config of a pretrained encoder, which then is the extractor.
        **settings: The model settings, such as `epsilon`.

    Example:
        >>> config = AGNConfig(extractor="lstm", vocab_size=5000, num_labels=3, epsilon=0.1)
        >>> model = AGNForSequenceClassification(config)
    """

    model_type = "agn"
    sub_configs: ClassVar[Fields] = {"encoder_config": AutoConfig}

    extractor: str = "cnn"
    encoder_config: PreTrainedConfig | Fields | None = None

    # The default widths, blocks and heads are the paper's. The bounds were set by hand.
    kernel_sizes: list[int] = setting(
        [3, 4, 5],
        "The CNN's widths, which share `hidden_size` filters equally.",
        between=(1, 64),
        only_for="cnn",
    )
    transformer_blocks: int = setting(
        3, "The small Transformer's blocks.", between=(1, 128), only_for="transformer"
    )
    transformer_heads: int = setting(
        8, "The small Transformer's heads.", between=(1, 256), only_for="transformer"
    )
    pooling: str | None = setting(
        None,
        "How tokens become one vector. By default an encoder takes the mean, a CNN the maximum.",
        choices=POOLINGS,
    )
    prompt: str | None = setting(
        None,
        "What an encoder reads before each text, such as `query:`.",
        only_for="encoder",
    )
    prompt_token_ids: list[int] | None = setting(None, between=(0, TOKEN_STRIDE))
    prompt_start: int = setting(0, between=(0, 16))  # after the tokens that open every text
    gate_attention: bool = setting(
        True,
        "False skips the attention after the gate, and adds `Ho` to the features.",
        only_for="statistics",
    )

    attention_scaled: bool = setting(
        True, "Divide the attention's scores by the root of `hidden_size`.", **ATTENTION_SWITCH
    )
    attention_residual: bool = setting(
        True, "Add the attention's queries to its output.", **ATTENTION_SWITCH
    )
    attention_pooling: str | None = setting(
        None,
        "The pooling after attention. By default, `pooling`.",
        choices=POOLINGS,
        **ATTENTION_SWITCH,
    )

    @property
    def network(self) -> str:
        """The extractor's name, such as `cnn` or `encoder`."""
        return self.extractor

    def __post_init__(self, **kwargs: object) -> None:
        """Build the encoder's config from a dict, and take `hidden_size` from it."""
        if isinstance(self.encoder_config, dict):
            check_sizes(self.encoder_config, MAX_ENCODER_SIZES)
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        if self.encoder_config is not None:
            self.extractor = "encoder"
            self.hidden_size = self.encoder_config.hidden_size
        super().__post_init__(**kwargs)
