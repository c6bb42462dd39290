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
        """One vector for each text, `[batch, hidden]`: a weighted mean over phrase lengths.

        Each length has a pooled vector of the text's phrases, and a weight from the gating network.
        """
        return (self.log_beliefs.exp().to(self.summaries)[..., None] * self.summaries).sum(1)

    def details(self, mask: Tensor, beliefs: bool, weights: bool) -> dict[str, Tensor]:
        """Return those of AdaSent's optional outputs that are asked for, by field name.

        Args:
            mask: `[batch, width]`, False on padding.
            beliefs: Whether to include `level_beliefs`, each text's weight for each phrase length.
            weights: Whether to include `composition_weights`, with which each phrase was composed.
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
        """Build a new, untrained AdaSent model for a tokenizer and a set of labels.

        Args:
            name: `adasent`, or the id or folder of the encoder to take the word vectors from.
            tokenizer: The tokenizer that the model will be used with.
            num_labels: How many labels there are, unless `label_names` names them.
            label_names: The labels' names, in the order of their ids.
            word_vectors: An encoder's id or folder, `"random"`, or a tensor with a row for each
                token id. By default, the encoder in `name`, or else the tokenizer's own model.
            settings: Fields of `AdaSentConfig`, such as `max_levels`.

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
        """Return the bottom of AdaSent's pyramid of phrases: a vector for each real token.

        It is the token's projected word vector, plus the gate's output if there are statistics. The
        shape is `[tokens, hidden]`, text after text without padding.
        """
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
        """Return the longest phrase to compose, in tokens, which is the pyramid's height.

        It is the longest of the texts' `lengths`, capped by the setting `max_levels`. An export
        always uses that cap, and raises a `ValueError` without one.
        """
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
        """Return a batch's phrase vectors, with a pooled vector and a weight for each length.

        Level `t` of AdaSent's pyramid has a vector for every phrase of `t` tokens. The gating
        network gives each text's levels their weights, which the paper calls beliefs.
        """
        return self.run_checkpointed(self._hierarchy, tokens, statistics)

    def _hierarchy(self, tokens: Tokens, statistics: Statistics | None) -> Hierarchy:
        """Compose a batch's phrase vectors, and pool and weigh those of each phrase length.

        It returns the levels, their pooled vectors and their log weights. It is a method of its own
        so that gradient checkpointing can run it again.
        """
        mask = tokens.mask
        lengths = mask.sum(1, keepdim=True)
        depth = self._depth(lengths)
        levels = list(self.pyramid.levels(self._first_level(tokens, statistics), mask, depth))
        method = self.config.level_pooling
        summaries = torch.stack([pool_level(level, mask, method) for level in levels], dim=1)
        return Hierarchy(levels, summaries, self.log_beliefs(summaries, lengths))

    def log_beliefs(self, summaries: Tensor, lengths: Tensor) -> Tensor:
        """Return the log of the weight that each text gives each phrase length, `[batch, levels]`.

        This is the paper's `log gamma_t`, a log softmax of the gating network's scores.

        Args:
            summaries: `h_t`, the pooled phrases of each length, `[batch, levels, hidden]`.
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
        """Return a vector for each token and a pooled vector for each text of a tokenized batch.

        `term_latents` and `term_evidence` come from the map step, and are looked up if not given.
        The two flags add the weights of the phrase lengths, and those with which each phrase was
        composed. `token_type_ids` are accepted and ignored.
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
        """Return logits, `[batch, labels]`, that average a prediction for each phrase length.

        Each length's pooled vector is classified, with the direct path added. The probabilities are
        then averaged with the gating network's weights.
        """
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
        """Return a batch's logits, and with `labels` the loss, including AdaSent's L2 penalty.

        `term_latents` and `term_evidence` come from the map step, and are looked up if not given.
        `output_level_beliefs` adds the weights of the phrase lengths, and
        `output_composition_weights` those with which each phrase was composed. `token_type_ids` are
        ignored. `inputs_embeds`, `output_attentions` and `output_hidden_states` are refused.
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
