"""Choosing how many of an encoder's layers to keep.

The top layers of a sentence encoder serve the task that it was made for. For another task, a lower
layer is often as good, and the layers above it only cost time.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from datasets import Dataset

from hf_agn.models.attention import pool
from hf_agn.models.encoder import LIKE_BERT, encoder_of
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.window import network_tokens
from hf_agn.tokenization.batches import TOKENS_PER_FORWARD
from hf_agn.tokenization.model_outputs import padded_batches
from hf_agn.training.choice.estimate import estimate_likelihood

# The shares of its layers that an encoder may be cut to.
SHARES = (2 / 3, 5 / 6)
# Fine-tuning makes up for so much of a frozen layer's estimate. On seven public sets, the estimate
# at two thirds of the depth was either within 0.035 of the last layer's, or over 0.08 below it.
TOLERANCE = 0.04
# Fewer rows cannot make up for a cut. Set by hand.
FEWEST_ROWS = 2000


@torch.no_grad()
def features_by_depth(model: BaseClassifier, rows: Dataset) -> dict[int, np.ndarray]:
    """Run an encoder once, and return its pooled `[rows, hidden]` features at each depth to try.

    The whole depth comes last. It is the only one unless the encoder is built like BERT.
    """
    encoder = encoder_of(model)
    assert encoder is not None
    config = model.config
    layers = getattr(encoder.encoder.config, "num_hidden_layers", 0)
    is_like_bert = encoder.encoder.config.model_type in LIKE_BERT
    depths = {math.ceil(round(share * layers, 6)) for share in SHARES if is_like_bert}
    shape = len(rows), config.hidden_size
    found = {depth: np.zeros(shape, np.float32) for depth in sorted({*depths, layers})}
    for numbers, inputs in padded_batches(rows, TOKENS_PER_FORWARD, model.device):
        tokens = network_tokens(
            config, inputs["input_ids"], inputs["attention_mask"], inputs.get("token_type_ids")
        )
        states = encoder.states_at(tokens, list(found))
        for features, state in zip(found.values(), states, strict=True):
            features[numbers] = pool(state.float(), tokens.mask, config.pooling).cpu().numpy()
    return found


def choose_depth(features: Mapping[int, np.ndarray], targets: np.ndarray) -> int | None:
    """Return the least depth whose features tell the labels nearly as well as the last layer's.

    It is `None` if only the whole encoder does. `targets` is `[rows, labels]`, zeros and ones.
    """
    *cuts, whole = features
    estimates = {
        depth: estimate_likelihood(found, targets, np.zeros(targets.shape))
        for depth, found in features.items()
    }
    return next((depth for depth in cuts if estimates[depth] >= estimates[whole] - TOLERANCE), None)
