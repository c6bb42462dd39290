"""The configuration of the Adaptive Gate Network."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .configuration_base import MAX_LABELS, BaseConfig, check_sizes, setting

# Building an encoder takes memory for these even before it has weights.
LARGEST_ENCODER = {"layers": 1024, "_layer": 1024, "num_labels": MAX_LABELS, "embeddings": 2**24}

POOLINGS = ("max", "mean", "first", "last", "ends")


class AGNConfig(BaseConfig):
    """Describes an AGN model: its extractor, its statistics and how the two are fused.

    `docs/settings.md` describes each field. `AGNForSequenceClassification.from_backbone` fills in
    those that follow from the tokenizer and the encoder.

    Example:
        >>> config = AGNConfig(extractor="lstm", vocab_size=5000, num_labels=3, epsilon=0.1)
        >>> model = AGNForSequenceClassification(config)
    """

    model_type = "agn"
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    extractor: str = "cnn"
    encoder_config: PreTrainedConfig | dict[str, Any] | None = None

    kernel_sizes: list[int] = setting([3, 4, 5], between=(1, 64))
    transformer_blocks: int = setting(3, between=(1, 128))
    transformer_heads: int = setting(8, between=(1, 256))

    gate_attention: bool = setting(True)
    attention_scaled: bool = setting(True)
    attention_residual: bool = setting(True)
    pooling: str | None = setting(None, choices=POOLINGS)
    attention_pooling: str | None = setting(None, choices=POOLINGS)

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            check_sizes(self.encoder_config, LARGEST_ENCODER)
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        if self.encoder_config is not None:
            self.extractor = "encoder"
            self.hidden_size = self.encoder_config.hidden_size
        super().__post_init__(**kwargs)
