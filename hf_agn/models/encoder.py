"""A pretrained encoder as an extractor, with an optional prompt and frozen lower layers."""

import inspect
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoModel, PreTrainedConfig, PreTrainedModel

from .configuration_agn import AGNConfig
from .extractors import Extractor, nonempty_mask
from .term_statistics import fit_width
from .window import Tokens

# These encoders are their embeddings and then their layers, each of which needs only a mask.
LIKE_BERT = ("bert", "roberta", "xlm-roberta", "camembert")


def _run_layers(layers: Iterable[nn.Module], hidden: Tensor, mask: Tensor) -> Tensor:
    """Run hidden states through BERT-like layers. `mask` is 1 on real tokens and 0 on padding."""
    bias = (1 - mask[:, None, None]).to(hidden.dtype) * torch.finfo(torch.float16).min
    for layer in layers:
        hidden = layer(hidden, bias)
    return hidden


class EncoderExtractor(Extractor, name="encoder"):
    """A Hugging Face encoder of any kind. It reads its prompt, but gives no features for it."""

    pooling = "mean"

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        if not isinstance(config.encoder_config, PreTrainedConfig):
            raise ValueError("An encoder needs `encoder_config`. Build it with `from_backbone`.")
        encoder_class: Any = MODEL_MAPPING[type(config.encoder_config)]
        # An unused pooler would get no gradient, which stops distributed training.
        optional_pooler = "add_pooling_layer" in inspect.signature(encoder_class).parameters
        options = {"add_pooling_layer": False} if optional_pooler else {}
        self.encoder = AutoModel.from_config(config.encoder_config, **options)
        self.takes_type_ids = "token_type_ids" in inspect.signature(self.encoder.forward).parameters
        self.prompt = list(config.prompt_token_ids or ())
        self.prompt_start = config.prompt_start
        self.frozen_layers: int | None = None

    def get_input_embeddings(self) -> nn.Module:
        """Return the encoder's table of token embeddings."""
        embeddings: nn.Module = self.encoder.get_input_embeddings()
        return embeddings

    def max_positions(self) -> int | None:
        """Return how many of a text's tokens fit after the prompt, or `None` for no limit."""
        limit: int | None = getattr(self.encoder.config, "max_position_embeddings", None)
        if limit is None or limit <= 0:
            return None
        # RoBERTa and its relatives number their positions from just after the padding id.
        table = getattr(getattr(self.encoder, "embeddings", None), "position_embeddings", None)
        padding_id = getattr(table, "padding_idx", None)
        return limit - len(self.prompt) - (0 if padding_id is None else int(padding_id) + 1)

    def _layers(self) -> list[nn.Module]:
        """Return the encoder's layers, or nothing if they are not one list, as in ALBERT."""
        depth = getattr(self.encoder.config, "num_hidden_layers", None)
        lists = (part for part in self.encoder.modules() if isinstance(part, nn.ModuleList))
        return next((list(layers) for layers in lists if len(layers) == depth), [])

    def freeze_below(self, trained_layers: int) -> None:
        """Freeze every parameter below the top `trained_layers` layers. This is not saved.

        With 0, the whole encoder is frozen. Otherwise an encoder whose layers are not one list is
        left as it is.
        """
        layers = self._layers()
        if trained_layers and not layers:
            return
        self.frozen_layers = max(len(layers) - trained_layers, 0)
        lowest = next(layers[self.frozen_layers].parameters()) if trained_layers else None
        for parameter in itertools.takewhile(lambda p: p is not lowest, self.encoder.parameters()):
            parameter.requires_grad_(False)

    @property
    def can_keep_states(self) -> bool:
        """Whether the output of the frozen lower layers can be computed once and reused.

        It can for a BERT-like encoder whose lower layers have been frozen.
        """
        return self.frozen_layers is not None and self.encoder.config.model_type in LIKE_BERT

    def _with_prompt(self, values: Tensor, inserted: list[int]) -> Tensor:
        """Return `values`, `[batch, tokens]`, with `inserted` put where the prompt goes.

        The prompt is a fixed prefix, such as `query:`, after any opening `[CLS]`. `inserted` holds
        its token ids, mask or segment ids. Without a prompt nothing is inserted.
        """
        if not self.prompt:
            return values
        middle = values.new_zeros(values.shape[0], 1) + torch.tensor(inserted, device=values.device)
        return torch.cat(
            [values[:, : self.prompt_start], middle, values[:, self.prompt_start :]], 1
        )

    def _inputs(self, tokens: Tokens) -> dict[str, Tensor]:
        """Return the encoder's keyword arguments for a batch, with the prompt inserted."""
        size = len(self.prompt)
        inputs = {
            "input_ids": self._with_prompt(tokens.ids, self.prompt),
            "attention_mask": self._with_prompt(nonempty_mask(tokens.mask).long(), [1] * size),
        }
        if self.takes_type_ids and tokens.type_ids is not None:
            inputs["token_type_ids"] = self._with_prompt(tokens.type_ids, [0] * size)
        return inputs

    def lower_states(self, tokens: Tokens) -> list[Tensor]:
        """Return the frozen layers' output for each text and its prompt, `[tokens, hidden]`."""
        inputs = self._inputs(tokens)
        mask = inputs.pop("attention_mask")
        lower = self._layers()[: self.frozen_layers]
        states = _run_layers(lower, self.encoder.embeddings(**inputs), mask)
        return [text[:length] for text, length in zip(states, mask.sum(1).tolist(), strict=True)]

    def forward(self, tokens: Tokens, lower_states: Tensor | None = None) -> Tensor:
        """Return the encoder's last hidden states without the prompt's, `[batch, width, hidden]`.

        Args:
            tokens: The batch.
            lower_states: The frozen layers' stored output, padded to `[batch, tokens, hidden]`.
                If it is given, only the top layers run.
        """
        inputs = self._inputs(tokens)
        if lower_states is None:
            features: Tensor = self.encoder(**inputs, return_dict=True).last_hidden_state
        else:
            mask = inputs["attention_mask"]
            states = fit_width(lower_states, mask.shape[1]).float()
            features = _run_layers(self._layers()[self.frozen_layers :], states, mask)
        return self._without_prompt(features)

    def states_at(self, tokens: Tokens, depths: Sequence[int]) -> list[Tensor]:
        """Return what `forward` would if the encoder ended after each of these numbers of layers.

        The last of the `depths` stands for the whole encoder.
        """
        output = self.encoder(**self._inputs(tokens), output_hidden_states=True, return_dict=True)
        states = [*(output.hidden_states[depth] for depth in depths[:-1]), output.last_hidden_state]
        return list(map(self._without_prompt, states))

    def _without_prompt(self, features: Tensor) -> Tensor:
        """Return `[batch, tokens, hidden]` states without those of the prompt's tokens."""
        if not self.prompt:
            return features
        after = self.prompt_start + len(self.prompt)
        return torch.cat([features[:, : self.prompt_start], features[:, after:]], 1)


def encoder_of(model: PreTrainedModel) -> EncoderExtractor | None:
    """Return a model's pretrained encoder, or `None` for a model on word vectors."""
    extractor = getattr(model.base_model, "extractor", None)
    return extractor if isinstance(extractor, EncoderExtractor) else None
