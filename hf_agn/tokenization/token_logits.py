"""What a model's classifier makes of the encoder's features at each token, for explanations."""

from torch import Tensor

from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.window import Tokens


def token_logits(model: BaseClassifier, tokens: Tokens, features: Tensor, length: int) -> Tensor:
    """Return `[texts, length, labels]` logits, which are 0 at a token outside the window.

    Args:
        model: A classifier on an encoder.
        tokens: A batch of `length` tokens, cut to the window.
        features: The encoder's output for it, before the gate. The attention after that spreads a
            word's features over the text, and so hides which word they came from.
        length: The width of the batch before it was cut.
    """
    return tokens.window.restore(model.get_submodule("classifier")(features), length)
