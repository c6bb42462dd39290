"""The configuration of AdaSent."""

from huggingface_hub.dataclasses import strict

from .configuration_base import MAX_SIZE, MAX_TOKENS, BaseConfig, Number
from .setting import setting


@strict(accept_kwargs=True)
class AdaSentConfig(BaseConfig):
    """Describes an AdaSent model.

    Args:
        **settings: The model settings, such as `max_levels`.

    Example:
        >>> config = AdaSentConfig(vocab_size=5000, num_labels=3, max_levels=None, fusion="none")
        >>> model = AdaSentForSequenceClassification(config)
    """

    model_type = "adasent"
    keys_to_ignore_at_inference = ["level_beliefs", "composition_weights"]  # noqa: RUF012

    # The paper gives no sizes. These defaults and bounds were set by hand.
    max_levels: int | None = setting(
        4,
        "The pyramid's height, which is its longest phrase in tokens. `null` is full depth.",
        between=(2, MAX_TOKENS),
    )
    level_pooling: str = setting(
        "max", "How a level's phrases become one vector.", choices=("max", "mean")
    )
    belief_size: int = setting(
        64, "The size of the gating network's hidden layer.", between=(1, MAX_SIZE)
    )
    composition_penalty: Number = setting(
        0.0,
        "The weight of `norm(WL)^2 + norm(WR)^2` in the loss.",
        between=(0, 1_000),
        paper_switch=True,
    )

    def check(self) -> None:
        """Raise a `ValueError` for a setting that no AdaSent can be built with."""
        super().check()
        if self.fusion == "self-attention":
            raise ValueError("AdaSent has no self-attention. For fusion, choose agn or none.")
