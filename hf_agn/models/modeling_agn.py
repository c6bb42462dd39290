"""The Adaptive Gate Network (Li, Li, Xie and Li, AAAI 2021)."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase
from transformers.modeling_outputs import BaseModelOutputWithPooling, SequenceClassifierOutput
from transformers.utils.generic import can_return_tuple

from .attention import attention_weights, pool
from .backbones import load_encoder, prompt_settings
from .configuration_agn import AGNConfig
from .encoder import LIKE_BERT, EncoderExtractor
from .extractors import EXTRACTORS, small_extractor_names
from .gate import AdaptiveGate
from .modeling_base import (
    BaseClassifier,
    BasePreTrainedModel,
    NetworkOutput,
    StatisticsReader,
    dense_classifier,
    refuse_embeddings,
)
from .setting import Fields
from .term_statistics import Statistics
from .window import Tokens


class Encoding(NamedTuple):
    """A batch's features at each stage: from the extractor, after fusion, and pooled."""

    features: Tensor  # C: [batch, width, hidden]
    fused: Tensor  # [batch, width, hidden]
    pooled: Tensor  # [batch, hidden]
    attention: Tensor | None  # [batch, width, width]

    def details(self, hidden_states: bool | None, attentions: bool | None) -> Fields:
        """Return the output's `hidden_states` and `attentions`, where they are asked for.

        They cover only the window, with each text moved to the left.
        """
        attention = () if self.attention is None else (self.attention[:, None],)
        return {
            "hidden_states": (self.features, self.fused) if hidden_states else None,
            "attentions": attention if attentions else None,
        }


class AGNPreTrainedModel(BasePreTrainedModel):
    """The base of the AGN models, with their config class and `from_backbone`."""

    config: AGNConfig
    config_class = AGNConfig
    base_model_prefix = "agn"
    _supports_sdpa = True

    @classmethod
    def from_backbone(
        cls,
        name: str,
        tokenizer: PreTrainedTokenizerBase,
        num_labels: int | None = None,
        *,
        label_names: Sequence[str] | None = None,
        word_vectors: str | Tensor | None = None,
        depth: int | None = None,
        **settings: Any,
    ) -> Self:
        """Build a new model on a pretrained encoder or on a small extractor.

        Args:
            name: A small extractor, such as `cnn` or `lstm`, or an encoder's Hub id or folder.
            tokenizer: The tokenizer that the model will be used with.
            num_labels: How many labels there are, unless `label_names` names them.
            label_names: The labels' names, in the order of their ids.
            word_vectors: For a small extractor: an encoder's id or folder, `"random"`, or a
                tensor with a row for each token id. By default, the tokenizer's own model.
            depth: For an encoder built like BERT: how many of its layers to keep. By default, all.
            settings: Fields of `AGNConfig`, such as `epsilon` or `fusion`.

        Example:
            >>> tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
            >>> model = AGNForSequenceClassification.from_backbone(
            ...     "google-bert/bert-base-uncased", tokenizer=tokenizer, num_labels=6
            ... )
        """
        settings = cls._settings_for(tokenizer, num_labels, label_names, settings)
        if name in small_extractor_names():
            config = AGNConfig(extractor=name, **settings)
            return cls._with_word_vectors(config, word_vectors, tokenizer)

        pretrained = load_encoder(name)
        if pretrained.config.is_encoder_decoder or isinstance(pretrained, StatisticsReader):
            raise ValueError(
                f"{name} is a {pretrained.config.model_type} model, not a plain encoder. "
                "Choose one such as BERT, RoBERTa or MiniLM."
            )
        if depth is not None:
            if pretrained.config.model_type not in LIKE_BERT:
                raise ValueError(f"{name} is not built like BERT, so its depth cannot be set.")
            pretrained.config.num_hidden_layers = min(depth, pretrained.config.num_hidden_layers)
        settings |= prompt_settings(tokenizer, settings.get("prompt"))
        config = AGNConfig(encoder_config=pretrained.config, **settings)
        config.tokenizer = tokenizer
        model = cls(config)
        extractor = cast(EncoderExtractor, model.base_model.extractor)
        weights = pretrained.state_dict()
        extractor.encoder.load_state_dict({k: weights[k] for k in extractor.encoder.state_dict()})
        config.max_tokens = min(config.max_tokens, extractor.max_positions() or config.max_tokens)
        if config.tail_tokens + config.closing_tokens >= config.max_tokens:
            config.tail_tokens = config.max_tokens // 2  # The encoder's own limit took its room.
        return model


class AGNModel(AGNPreTrainedModel, StatisticsReader):
    """An extractor fused with term statistics, without the classifier.

    `last_hidden_state` has a vector for each input position, zero on padding and past the window.

    Example:
        >>> model = AutoModel.from_pretrained("ticket-model")
        >>> model(**tokenizer("My card was charged twice", return_tensors="pt")).pooler_output
    """

    _auto_class: Any = "AutoModel"

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        if config.extractor not in EXTRACTORS:
            raise ValueError(
                f"extractor is {config.extractor!r}. Choose from: {', '.join(EXTRACTORS)}."
            )
        self.extractor = EXTRACTORS[config.extractor](config)
        config.pooling = config.pooling or self.extractor.pooling
        self.gate = AdaptiveGate(config) if config.uses_statistics else None
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        """Return the extractor's table of token embeddings."""
        return self.extractor.get_input_embeddings()

    def encode(
        self, tokens: Tokens, statistics: Statistics | None, lower_states: Tensor | None = None
    ) -> Encoding:
        """Return a batch's token features, pooled features and attention weights.

        The token features are given twice: from the encoder or small model, and after the gate and
        the attention.

        Args:
            tokens: The batch, cut to the window and padded on the right.
            statistics: Its statistics, or `None` for a model without them.
            lower_states: The stored output of an encoder's frozen layers, which are then skipped.
        """
        if isinstance(self.extractor, EncoderExtractor):  # It checkpoints each of its own layers.
            features = self.extractor(tokens, lower_states)
        else:
            features = self.run_checkpointed(self.extractor, tokens)
        fused = queries = features
        attention = None
        pooling = cast(str, self.config.pooling)
        if self.gate is not None and statistics is not None:
            statistical = self.gate.spread(statistics.latents, features.shape[1])
            queries = self.gate(features, statistical)  # Ho
        if self.gate is not None and not self.config.gate_attention:
            fused = features + queries
        elif self.config.fusion != "none":
            attention = attention_weights(
                queries, features, tokens.mask, self.config.attention_scaled
            )
            fused = attention @ features
            pooling = self.config.attention_pooling or pooling
            if self.config.attention_residual:
                fused = fused + queries
        pooled = pool(fused, tokens.mask, pooling)
        return Encoding(features, fused, pooled, attention)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        term_latents: Tensor | None = None,
        term_evidence: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        lower_states: Tensor | None = None,
    ) -> BaseModelOutputWithPooling:
        """Return a vector for each token and a pooled vector for each text of a tokenized batch.

        `term_latents` and `term_evidence` come from the map step, and are looked up if not given.
        With `lower_states`, an encoder's frozen layers are skipped.
        """
        tokens, statistics = self.read(
            input_ids, attention_mask, token_type_ids, term_latents, term_evidence
        )
        encoding = self.encode(tokens, statistics, lower_states)
        return BaseModelOutputWithPooling(
            last_hidden_state=tokens.window.restore(encoding.fused, input_ids.shape[1]),
            pooler_output=encoding.pooled,
            **encoding.details(output_hidden_states, output_attentions),
        )


class AGNForSequenceClassification(AGNPreTrainedModel, BaseClassifier):
    """An AGN text classifier. Given only token ids, it works out its own statistics.

    Example:
        >>> model = AGNForSequenceClassification.from_backbone("cnn", tokenizer, num_labels=6)
        >>> hf_agn.fit_statistics(model, train)
        >>> train = hf_agn.attach_statistics(model, train)
        >>> collator = hf_agn.AGNCollator(tokenizer)
        >>> Trainer(model, args, train_dataset=train, data_collator=collator).train()
    """

    def __init__(self, config: AGNConfig) -> None:
        super().__init__(config)
        self.agn = AGNModel(config)
        self.classifier = dense_classifier(config)
        self.post_init()

    def network_output(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        lower_states: Tensor | None = None,
    ) -> NetworkOutput:
        """Return the uncalibrated logits, the statistics and the pooled features of a batch."""
        tokens, statistics = self.agn.read(input_ids, attention_mask, token_type_ids)
        pooled = self.agn.encode(tokens, statistics, lower_states).pooled
        logits = self.classifier(pooled) + self.direct_logits(statistics)
        return NetworkOutput(logits, statistics, pooled)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        term_latents: Tensor | None = None,
        term_evidence: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        inputs_embeds: Tensor | None = None,
        lower_states: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        """Return a batch's logits, and with `labels` the loss. Eval mode calibrates the logits.

        `term_latents` and `term_evidence` come from the map step, and are looked up if not given.
        With `lower_states`, an encoder's frozen layers are skipped. `inputs_embeds` is refused.
        """
        refuse_embeddings(inputs_embeds)
        tokens, statistics = self.agn.read(
            input_ids, attention_mask, token_type_ids, term_latents, term_evidence
        )
        encoding = self.agn.encode(tokens, statistics, lower_states)
        logits = self.classifier(encoding.pooled) + self.direct_logits(statistics)
        loss, logits = self.loss_and_logits(logits, statistics, labels, (input_ids, attention_mask))
        return SequenceClassifierOutput(
            loss=loss, logits=logits, **encoding.details(output_hidden_states, output_attentions)
        )
