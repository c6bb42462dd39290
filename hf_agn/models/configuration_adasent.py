"""The configuration of AdaSent."""

from .configuration_base import MAX_SIZE, MAX_TOKENS, BaseConfig, setting


class AdaSentConfig(BaseConfig):
    """Describes an AdaSent model. `docs/settings.md` describes each field.

    Example:
        >>> config = AdaSentConfig(vocab_size=5000, num_labels=3, max_levels=None, fusion="none")
        >>> model = AdaSentForSequenceClassification(config)
    """

    model_type = "adasent"
    keys_to_ignore_at_inference = ["level_beliefs", "composition_weights"]  # noqa: RUF012

    max_levels: int | None = setting(4, between=(2, MAX_TOKENS))
    level_pooling: str = setting("max", choices=("max", "mean"))
    belief_size: int = setting(64, between=(1, MAX_SIZE))
    composition_penalty: float = setting(0.0, between=(0, 1_000))

    def check(self) -> None:
        super().check()
        if self.fusion == "self-attention":
            raise ValueError("AdaSent has no self-attention. For fusion, choose agn or none.")
