"""AdaSent, the self-adaptive hierarchical sentence model (Zhao, Lu and Poupart, 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase
from transformers.utils.generic import ModelOutput, can_return_tuple

from .configuration_adasent import AdaSentConfig
from .count_table import is_exporting
from .gate import AdaptiveGate
from .modeling_base import (
    BaseClassifier,
    BasePreTrainedModel,
    NetworkOutput,
    StatisticsReader,
    dense_classifier,
    refuse_embeddings,
)
from .pyramid import Level, Pyramid, pool_level, token_slots, unpack
from .term_statistics import Statistics
from .window import Tokens
from .word_vectors import WordVectors


@dataclass
class AdaSentModelOutput(ModelOutput):
    """The output of `AdaSentModel`.

    Attributes:
        last_hidden_state: `[batch, tokens, hidden]`, the pyramid's first level.
        pooler_output: `[batch, hidden]`, the levels' summaries weighted by belief.
        level_beliefs: `[batch, levels]`, summing to 1; zero for levels above a text's top.
        composition_weights: `[batch, levels - 1, width, 3]`. Entry `[b, t, j]` holds `wl`, `wr`
            and `wc` for the phrase of `t + 2` tokens that starts at text `b`'s token `j`, or zeros.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    level_beliefs: Tensor | None = None
    composition_weights: Tensor | None = None


@dataclass
class AdaSentClassifierOutput(ModelOutput):
    """The output of `AdaSentForSequenceClassification`.

    `logits` are the mixture's log probabilities, or for multi-label its log odds. The other fields
    are as in `AdaSentModelOutput`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    level_beliefs: Tensor | None = None
    composition_weights: Tensor | None = None


class Hierarchy(NamedTuple):
    """A batch's pyramid: its levels, each level's summary, and the belief in each level."""

    levels: list[Level]
    summaries: Tensor  # h_t: [batch, levels, hidden]
    log_beliefs: Tensor  # log gamma_t: [batch, levels]

    @property
    def pooled(self) -> Tensor:
        """The levels' summaries weighted by belief, `[batch, hidden]`."""
        return (self.log_beliefs.exp().to(self.summaries)[..., None] * self.summaries).sum(1)

    def details(self, mask: Tensor, beliefs: bool, weights: bool) -> dict[str, Tensor]:
        """Return the optional fields of the model's output.

        Args:
            mask: `[batch, width]`, False on padding.
            beliefs: Whether to include `level_beliefs`.
            weights: Whether to include `composition_weights`.
        """
        found = {"level_beliefs": self.log_beliefs.exp()} if beliefs else {}
        if weights:
            composed = [(w, starts) for _, starts, w in self.levels if w is not None]
            grids = [unpack(w, starts, mask)[:, None] for w, starts in composed]
            no_levels = self.summaries.new_zeros(len(mask), 0, mask.shape[1], 3)
            found["composition_weights"] = torch.cat([no_levels, *grids], dim=1)
        return found


class AdaSentPreTrainedModel(BasePreTrainedModel):
    """The base of the AdaSent models, with their config class and `from_backbone`."""

    config: AdaSentConfig
    config_class = AdaSentConfig
    base_model_prefix = "adasent"

    @classmethod
    def from_backbone(
        cls,
        name: str,
        tokenizer: PreTrainedTokenizerBase,
        num_labels: int | None = None,
        *,
        label_names: Sequence[str] | None = None,
        word_vectors: str | Tensor | None = None,
        **settings: object,
    ) -> Self:
        """Build a new model. The arguments are those of `AGNForSequenceClassification`'s.

        `name` is `adasent`, or the id or folder of the encoder to take the word vectors from.

        Example:
            >>> name = "sentence-transformers/all-MiniLM-L6-v2"
            >>> tokenizer = AutoTokenizer.from_pretrained(name)
            >>> model = AdaSentForSequenceClassification.from_backbone(name, tokenizer, 6)
        """
        if name != AdaSentConfig.model_type and word_vectors is None:
            word_vectors = name
        config = AdaSentConfig(**cls._settings_for(tokenizer, num_labels, label_names, settings))
        return cls._with_word_vectors(config, word_vectors, tokenizer)


class AdaSentModel(AdaSentPreTrainedModel, StatisticsReader):
    """The pyramid and its gating network, without the classifier.

    Example:
        >>> model = AutoModel.from_pretrained("adasent-model")
        >>> model(**tokenizer("not bad", return_tensors="pt"), output_level_beliefs=True)
    """

    _auto_class: Any = "AutoModel"

    def __init__(self, config: AdaSentConfig) -> None:
        super().__init__(config)
        self.word_vectors = WordVectors(config)
        self.projection = nn.Linear(config.vector_size, config.hidden_size, bias=False)
        self.gate = AdaptiveGate(config) if config.uses_statistics else None
        self.pyramid = Pyramid(config.hidden_size)
        self.gating_network = nn.Sequential(
            nn.Linear(config.hidden_size, config.belief_size),
            nn.Tanh(),
            nn.Linear(config.belief_size, 1, bias=False),
        )
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        """Return the table of word vectors."""
        return self.word_vectors

    def _first_level(self, tokens: Tokens, statistics: Statistics | None) -> Tensor:
        """Return a node for each real token: its projected word vector, plus the gate's output."""
        slots = token_slots(tokens.mask)
        second = None if tokens.second is None else tokens.second.flatten()[slots]
        words = self.word_vectors.marked(self.word_vectors(tokens.ids.flatten()[slots]), second)
        nodes: Tensor = self.projection(words)
        if self.gate is None or statistics is None:
            return nodes
        statistical = self.gate.spread(statistics.latents, tokens.mask.shape[1])
        gated: Tensor = self.gate(nodes, statistical.flatten(0, 1)[slots])
        return nodes + gated

    def _depth(self, lengths: Tensor) -> int:
        """Return how many levels to build for texts of these lengths."""
        cap = self.config.max_levels
        if is_exporting():
            # An exported loop has a fixed length, and levels above a text's top are simply empty.
            if cap is None:
                raise ValueError(
                    "Tracing an AdaSent needs a fixed height. Set max_levels, or use hf_agn.export."
                )
            return cap
        longest = max(int(lengths.max()), 1)
        return min(longest, cap or longest)

    def encode(self, tokens: Tokens, statistics: Statistics | None) -> Hierarchy:
        """Build a batch's pyramid, with each level's summary and belief."""
        return self.run_checkpointed(self._hierarchy, tokens, statistics)

    def _hierarchy(self, tokens: Tokens, statistics: Statistics | None) -> Hierarchy:
        """Do the work of `encode`, as one step that gradient checkpointing can run again."""
        mask = tokens.mask
        lengths = mask.sum(1, keepdim=True)
        depth = self._depth(lengths)
        levels = list(self.pyramid.levels(self._first_level(tokens, statistics), mask, depth))
        method = self.config.level_pooling
        summaries = torch.stack([pool_level(level, mask, method) for level in levels], dim=1)
        return Hierarchy(levels, summaries, self.log_beliefs(summaries, lengths))

    def log_beliefs(self, summaries: Tensor, lengths: Tensor) -> Tensor:
        """Return `log gamma_t`, the gating network's log softmax over each text's levels.

        Args:
            summaries: `h_t`, `[batch, levels, hidden]`.
            lengths: `[batch, 1]`. A text has no more levels than tokens.
        """
        # An empty text has no level, so its whole belief goes to a first level of zeros.
        present = torch.arange(summaries.shape[1], device=lengths.device) < lengths.clamp(min=1)
        scores: Tensor = self.gating_network(summaries)[..., 0].float()
        return scores.masked_fill(~present, -torch.inf).log_softmax(1)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        term_latents: Tensor | None = None,
        term_evidence: Tensor | None = None,
        output_level_beliefs: bool = False,
        output_composition_weights: bool = False,
    ) -> AdaSentModelOutput:
        """Encode a tokenized batch. `StatisticsReader.read` describes the inputs.

        `token_type_ids` are accepted and ignored.
        """
        tokens, statistics = self.read(input_ids, attention_mask, None, term_latents, term_evidence)
        hierarchy = self.encode(tokens, statistics)
        first = hierarchy.levels[0]
        nodes = unpack(first.nodes, first.starts, tokens.mask)
        return AdaSentModelOutput(
            last_hidden_state=tokens.window.restore(nodes, input_ids.shape[1]),
            pooler_output=hierarchy.pooled,
            **hierarchy.details(tokens.mask, output_level_beliefs, output_composition_weights),
        )


class AdaSentForSequenceClassification(AdaSentPreTrainedModel, BaseClassifier):
    """One classifier for all levels, with its predictions mixed by the belief in each level.

    Example:
        >>> model = AdaSentForSequenceClassification.from_backbone("adasent", tokenizer, 6)
        >>> hf_agn.fit_statistics(model, train)
        >>> train = hf_agn.attach_statistics(model, train)
        >>> collator = hf_agn.AGNCollator(tokenizer)
        >>> Trainer(model, args, train_dataset=train, data_collator=collator).train()
    """

    def __init__(self, config: AdaSentConfig) -> None:
        super().__init__(config)
        self.adasent = AdaSentModel(config)
        self.classifier = dense_classifier(config)
        self.post_init()

    def _mixture(self, hierarchy: Hierarchy, statistics: Statistics | None) -> Tensor:
        """Classify each level's summary, and return the logits of the mixture by belief."""
        by_level = self.classifier(hierarchy.summaries.transpose(0, 1))  # [levels, batch, labels]
        by_level = (by_level + self.direct_logits(statistics)).float()
        # The paper's `sum_t gamma_t g(h_t)`.
        return self.config.kind.mixture(by_level, hierarchy.log_beliefs.T[..., None])

    def network_output(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        lower_states: Tensor | None = None,
    ) -> NetworkOutput:
        """Return the uncalibrated logits, the statistics and the pooled features of a batch."""
        tokens, statistics = self.adasent.read(input_ids, attention_mask)
        hierarchy = self.adasent.encode(tokens, statistics)
        return NetworkOutput(self._mixture(hierarchy, statistics), statistics, hierarchy.pooled)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        term_latents: Tensor | None = None,
        term_evidence: Tensor | None = None,
        output_level_beliefs: bool = False,
        output_composition_weights: bool = False,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> AdaSentClassifierOutput:
        """Return a batch's logits, and with `labels` the loss, including the composition penalty.

        `StatisticsReader.read` describes the inputs, and `AdaSentModelOutput` the optional outputs.
        `token_type_ids` are ignored. `inputs_embeds`, `output_attentions` and
        `output_hidden_states` are refused.
        """
        refuse_embeddings(inputs_embeds)
        if output_attentions or output_hidden_states:
            raise ValueError(
                "AdaSent has no attention or layers to return. Ask for output_level_beliefs or "
                "output_composition_weights."
            )
        base = self.adasent
        tokens, statistics = base.read(input_ids, attention_mask, None, term_latents, term_evidence)
        hierarchy = base.encode(tokens, statistics)
        mixture = self._mixture(hierarchy, statistics)
        loss, logits = self.loss_and_logits(
            mixture, statistics, labels, (input_ids, attention_mask)
        )
        if loss is not None:
            loss = loss + self.config.composition_penalty * base.pyramid.penalty()
        return AdaSentClassifierOutput(
            loss=loss,
            logits=logits,
            **hierarchy.details(tokens.mask, output_level_beliefs, output_composition_weights),
        )
