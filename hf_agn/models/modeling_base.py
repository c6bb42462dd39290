"""What all models share: initialisation, reading inputs, and the last steps to a loss."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeVar, cast

import torch
from huggingface_hub import HfApi
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .backbones import load_word_vectors, reduce_vectors, tokenizer_settings
from .configuration_base import BaseConfig
from .direct_path import DirectPath
from .label_means import LabelMeans
from .linear_path import LinearPath
from .logits import Calibration, LogitParts, MixWeights, mix_logits
from .privacy import NOT_FOR_THE_PUBLIC
from .setting import Fields
from .term_statistics import Statistics, TermStatistics, fit_width
from .terms import term_keys, without_repeats
from .weights_file import checked_weights
from .window import Tokens, counted_tokens, network_tokens

Result = TypeVar("Result")

TASK_FIELDS = ("problem_type", "label_weights", "marks_second_text")
HUB_TAGS = ("hf-agn", "text-classification")


class NetworkOutput(NamedTuple):
    """What the network and the direct path compute for a batch."""

    logits: Tensor  # before calibration and the linear path
    statistics: Statistics | None
    features: Tensor  # [texts, hidden]


class Reading(NamedTuple):
    """A batch's calibrated logits, the parts they were mixed from, and its pooled features."""

    logits: Tensor  # calibrated
    parts: LogitParts
    features: Tensor | None


def refuse_embeddings(inputs_embeds: Tensor | None) -> None:
    """Raise a `ValueError` if `inputs_embeds` is given.

    Wrappers such as PEFT's always pass this argument, so `forward` has to take it.
    """
    if inputs_embeds is not None:
        raise ValueError("Statistics are looked up by token id. Give input_ids, not inputs_embeds.")


def dense_classifier(config: BaseConfig) -> nn.Sequential:
    """Build the classification head: an optional hidden layer, dropout, and the output layer."""
    layers = nn.Sequential()
    if config.dense_size:
        layers.add_module("dense", nn.Linear(config.hidden_size, config.dense_size))
        layers.add_module("activation", nn.ReLU())
    width = config.dense_size or config.hidden_size
    layers.add_module("dropout", nn.Dropout(config.dropout))
    layers.add_module("output", nn.Linear(width, len(config.label_names)))
    return layers


class BasePreTrainedModel(PreTrainedModel):
    """The base of every model here. It adds checks to building, loading and uploading."""

    config: BaseConfig
    config_class: type[BaseConfig]
    _auto_class: Any  # A name here makes `save_pretrained` copy this folder's code along.
    accepts_loss_kwargs = False
    supports_gradient_checkpointing = True

    def __init__(self, config: BaseConfig) -> None:
        config.check()  # `from_pretrained` changes fields after the config has checked itself.
        super().__init__(config)
        self.model_tags = list(HUB_TAGS)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the model to the Hub. A new repository is private unless `private=False`.

        A model that holds rare terms is refused for a public repository. No tokenizer is uploaded:
        `hf_agn.push` uploads everything.
        """
        private = options["private"] = options.get("private") is not False
        if self.config.has_rare_terms:
            if not private:
                raise ValueError(NOT_FOR_THE_PUBLIC)
            hub = HfApi(token=options.get("token"))
            repo_id = hub.create_repo(repo_id, private=True, exist_ok=True).repo_id
            if not hub.model_info(repo_id).private:
                raise ValueError(f"{repo_id} is public. {NOT_FOR_THE_PUBLIC}")
        return str(super().push_to_hub(repo_id, **options))

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str] | None,
        *arguments: object,
        **options: Any,
    ) -> Any:
        """Load a model as `transformers` does, but refuse a damaged or ill-fitting weights file.

        The check comes before the model is allocated, and its error names the file. Compiled
        kernels are fetched from the Hub only with `use_kernels=True`.
        """
        options.setdefault("use_kernels", False)
        with checked_weights(cls, pretrained_model_name_or_path, options):
            loaded = super().from_pretrained(pretrained_model_name_or_path, *arguments, **options)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if (path := getattr(model, "linear_path", None)) is not None:
            path.weights = path.weights.int()  # It was loaded in the dtype that it is saved in.
        return loaded

    def _init_weights(self, module: nn.Module) -> None:
        """Initialise a module with its own `reset_parameters`, if it has one."""
        # transformers guards `torch.nn.init` here, so tensors from a checkpoint are left alone.
        reset = getattr(module, "reset_parameters", getattr(module, "_reset_parameters", None))
        if reset is not None:
            reset()

    @classmethod
    def _settings_for(
        cls,
        tokenizer: PreTrainedTokenizerBase,
        num_labels: int | None,
        label_names: Sequence[str] | None,
        settings: Fields,
    ) -> Fields:
        """Return a new config's fields: `settings`, and what the tokenizer and labels imply.

        An unknown setting raises a `TypeError`.
        """
        known = {*cls.config_class.tunable_fields(), "id2label", "label2id", *TASK_FIELDS}
        if unknown := sorted(settings.keys() - known):
            raise TypeError(f"Unknown settings: {unknown}. Choose from: {sorted(known)}.")
        if label_names is not None:
            settings = {**settings, "id2label": dict(enumerate(label_names))}
        if names := settings.get("id2label"):
            if num_labels not in (None, len(names)):
                raise ValueError(f"num_labels is {num_labels}, but {len(names)} labels are named.")
            labels: Fields = {"label2id": {name: int(i) for i, name in names.items()}}
        else:
            labels = {"num_labels": num_labels or 2}
        return {**tokenizer_settings(tokenizer), **labels, **settings}

    @classmethod
    def _with_word_vectors(
        cls, config: BaseConfig, source: str | Tensor | None, tokenizer: PreTrainedTokenizerBase
    ) -> Self:
        """Build a new model, and fill its table of word vectors from `source`.

        `source` is a tensor, an encoder's id or folder, `"random"`, or `None` for the tokenizer's
        own model. Vectors that are wider than the config asks for are reduced by PCA.
        """
        config.tokenizer = tokenizer
        vectors = load_word_vectors(source, tokenizer)
        if vectors is None:
            model = cls(config)
            # If no training text has it, a random vector would push every new word the same way.
            if (unknown := tokenizer.unk_token_id) is not None:
                cast(nn.Embedding, model.get_input_embeddings()).weight.data[unknown] = 0
            return model
        if len(vectors) < config.vocab_size:
            raise ValueError(
                f"There are {len(vectors):,} word vectors for {config.vocab_size:,} tokens. "
                "Use the tokenizer that belongs to the vectors."
            )
        vectors = reduce_vectors(vectors[: config.vocab_size], config.embedding_size)
        config.embedding_size = vectors.shape[1]
        model = cls(config)
        cast(nn.Embedding, model.get_input_embeddings()).weight.data.copy_(vectors)
        return model


class StatisticsReader(BasePreTrainedModel):
    """The base of the headless models. It prepares a batch's tokens and their statistics."""

    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config)
        self.term_statistics = TermStatistics(config) if config.uses_statistics else None
        self.gradient_checkpointing = False

    def run_checkpointed(self, step: Callable[..., Result], *arguments: object) -> Result:
        """Return `step(*arguments)`, under gradient checkpointing if that is turned on."""
        if self.gradient_checkpointing and self.training:
            return cast(Result, checkpoint(step, *arguments, use_reentrant=False))
        return step(*arguments)

    def read(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        term_latents: Tensor | None = None,
        term_evidence: Tensor | None = None,
    ) -> tuple[Tokens, Statistics | None]:
        """Return a batch cut to the window, and its statistics if the model uses any.

        Statistics that are not given are looked up in the count table. In training, each text's own
        counts are then left out, unless `folds` is 0.

        Args:
            input_ids: `[batch, tokens]`, of any length and padded on either side.
            attention_mask: 0 on padding. By default every token is real.
            token_type_ids: The segment ids, for an encoder that takes them.
            term_latents: The V-Net's latents from `attach_statistics`, flattened for each row.
            term_evidence: The counts' evidence from `attach_statistics`, flattened likewise.
        """
        config = self.config
        tokens = network_tokens(config, input_ids, attention_mask, token_type_ids)
        if self.term_statistics is None:
            return tokens, None
        if term_latents is not None and term_evidence is not None:
            return tokens, self._unflatten(term_latents, term_evidence, tokens)
        held_out = None
        if self.training and config.folds:
            held_out = self.term_statistics.own_counts(input_ids, attention_mask)
        return tokens, self.term_statistics(input_ids, attention_mask, held_out)

    def _unflatten(self, latents: Tensor, evidence: Tensor, tokens: Tokens) -> Statistics:
        """Return the latents and evidence that the map step stored flat, in their tensor shapes.

        The latents are cut or padded to the width of `tokens`, unless a text has only one.
        """
        config = self.config
        batch, width = tokens.mask.shape
        latents = latents.view(batch, latents.shape[1] // config.latent_size, config.latent_size)
        return Statistics(
            fit_width(latents, width if config.latent_per == "token" else 1),
            evidence.view(batch, len(config.term_kinds), -1),
        )


class BaseClassifier(BasePreTrainedModel):
    """The base of the classifiers, with the direct and linear paths, calibration and loss."""

    _auto_class = "AutoModelForSequenceClassification"

    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config)
        kinds = len(config.term_kinds)
        self.direct_path = DirectPath(kinds) if config.uses_direct_path else None
        self.calibration = Calibration(kinds, shifted=not config.kind.is_exclusive)
        num_labels = len(config.label_names)
        num_terms = config.num_weighted_terms
        self.linear_path = LinearPath(num_terms, num_labels) if num_terms else None
        self.label_means = None
        if config.has_label_means:
            self.label_means = LabelMeans(num_labels, config.hidden_size)

    @property
    def term_statistics(self) -> TermStatistics | None:
        """The counts and the V-Net, or `None` for a model that uses no statistics."""
        return cast(StatisticsReader, self.base_model).term_statistics

    def direct_logits(self, statistics: Statistics | None) -> Tensor | float:
        """Return what the direct path adds to the logits, or 0 for a model without one."""
        if self.direct_path is None or statistics is None:
            return 0.0
        logits: Tensor = self.direct_path(statistics.evidence)
        return logits

    def set_linear_path(self, path: LinearPath | None) -> None:
        """Replace or remove the linear path, and record its size in the config."""
        self.linear_path = None if path is None else path.to(self.device)
        self.config.num_weighted_terms = 0 if path is None else len(path.keys)

    def set_label_means(self, means: LabelMeans | None) -> None:
        """Replace or remove the label means, and record in the config whether there are any."""
        self.label_means = None if means is None else means.to(self.device)
        self.config.has_label_means = means is not None

    def linear_scores(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        """Return the linear path's scores, `[batch, labels]`. The model must have that path."""
        tokens = counted_tokens(self.config, input_ids, attention_mask)
        keys = term_keys(tokens.ids, self.config.term_kinds)
        mask = tokens.mask
        if self.config.distinct_terms:
            keys = without_repeats(keys, mask)
            mask = torch.ones_like(mask)
        scores: Tensor = cast(LinearPath, self.linear_path)(keys, mask)
        return scores

    @property
    def mix_weights(self) -> MixWeights:
        """The calibrated coefficients of the final logits.

        They are the scale and shift of the network's logits, the weights of the counts' evidence,
        and the weight of the linear path.
        """
        calibration = self.calibration
        trust = None if self.linear_path is None else self.linear_path.trust
        return MixWeights(calibration.scale, calibration.shift, calibration.evidence_weights, trust)

    def logit_parts(
        self, network: Tensor, statistics: Statistics | None, inputs: tuple[Tensor, Tensor | None]
    ) -> LogitParts:
        """Gather the network's logits, the counts' evidence and the linear path's scores.

        Args:
            network: The uncalibrated logits, `[batch, labels]`.
            statistics: The batch's statistics, if the model uses any.
            inputs: The batch's `input_ids` and `attention_mask`, for the linear path.
        """
        evidence = None if statistics is None or self.direct_path is None else statistics.evidence
        linear = None if self.linear_path is None else self.linear_scores(*inputs)
        return LogitParts(network.float(), evidence, linear)

    def network_output(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        lower_states: Tensor | None = None,
    ) -> NetworkOutput:
        """Return the uncalibrated logits, the statistics and the pooled features of a batch.

        Each family implements this. `lower_states` is the stored output of an encoder's frozen
        layers, which are then skipped.
        """
        raise NotImplementedError

    def read_out(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        lower_states: Tensor | None = None,
    ) -> Reading:
        """Run a batch, and return its calibrated logits, their components and its pooled features.

        The components are the network's logits, the counts' evidence and the linear path's scores.
        With `lower_states`, an encoder's frozen layers are skipped.
        """
        network = self.network_output(input_ids, attention_mask, token_type_ids, lower_states)
        parts = self.logit_parts(network.logits, network.statistics, (input_ids, attention_mask))
        return Reading(mix_logits(parts, self.mix_weights), parts, network.features)

    def loss_and_logits(
        self,
        logits: Tensor,
        statistics: Statistics | None,
        labels: Tensor | None,
        inputs: tuple[Tensor, Tensor | None],
    ) -> tuple[Tensor | None, Tensor]:
        """Return the loss and the final logits.

        In training the logits stay as given. In eval mode they are calibrated, and mixed with the
        counts' evidence and the linear path's scores.

        Args:
            logits: The network's uncalibrated logits.
            statistics: The batch's statistics, if the model uses any.
            labels: The targets. Without them the loss is `None`.
            inputs: The batch's `input_ids` and `attention_mask`, for the linear path.
        """
        # The linear path fits the training rows almost perfectly, so the network learns without it.
        if not self.calibration.training:
            logits = mix_logits(self.logit_parts(logits, statistics, inputs), self.mix_weights)
        if labels is None:
            return None, logits
        return self.config.kind.loss(logits.float(), labels, self.config.label_weights), logits
