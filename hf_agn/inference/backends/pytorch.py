"""Loading, scoring and saving a model in the `transformers` format, with PyTorch."""

import logging
import os
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, BatchEncoding, PreTrainedConfig, PreTrainedTokenizerBase

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.data.stored_rows import Batch
from hf_agn.errors import InputError, first_line, listing
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.predictor import TokenCounts, TokenLogits, warn_of_replaced_cleaning
from hf_agn.models.backbones import vocabulary_digest
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.encoder import encoder_of
from hf_agn.models.families import FAMILIES
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.models.outlier_score import WEIGHT_NAMES, OutlierScorer
from hf_agn.models.probe import forget_measurements, has_changed
from hf_agn.models.terms import KIND_STRIDE, TERM_KINDS
from hf_agn.models.window import network_tokens
from hf_agn.task import Answers, StoredTask, Task, Text, kind_for
from hf_agn.tokenization.cleaning import Cleaner, mend_cleaning
from hf_agn.tokenization.encoding import TOKENIZER_LOCK, encode
from hf_agn.tokenization.lengths import TokenLimits, parts_to_tokenize, room_in_tokens
from hf_agn.tokenization.model_outputs import Field, ModelOutputs, run_model
from hf_agn.tokenization.token_logits import token_logits
from hf_agn.tokenization.word_tokenizer import has_rare_words
from hf_agn.utils.devices import choose_device, keep_to_cpu_quota
from hf_agn.utils.quiet import quiet_transformers

logger = logging.getLogger(__name__)

# On a CPU, small batches waste less on padding and stay in its caches. Both were set by hand.
TOKENS_PER_BATCH = 1024
TOKENS_PER_GPU_BATCH = 16_384
FIRST_PROCESS = os.getpid()


def task_of(config: BaseConfig) -> Task:
    """Return the task that a model's config records: its labels, thresholds, policy and so on."""
    stored = {name: getattr(config, name) for name in StoredTask.__annotations__}
    kind = kind_for(not config.kind.is_exclusive)
    return Task.from_stored(config.label_names, kind, config.thresholds, stored)


def _leave_dead_threads() -> None:
    """Use one thread in a forked process, where torch would wait for ever on its parent's."""
    if os.getpid() != FIRST_PROCESS:
        torch.set_num_threads(1)


class TorchScorer:
    """The `Scorer` of a PyTorch model and its tokenizer. It puts the model in eval mode."""

    is_instant = False

    def __init__(self, model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model = model.eval()
        self.device = model.device
        self.tokenizer = tokenizer
        backend = getattr(tokenizer, "backend_tokenizer", None)
        self.was_mended = mend_cleaning(backend)
        if self.was_mended:
            model.config.policy = task_of(model.config).without_promise().stored()["policy"]
        self.task = task_of(model.config)
        self.token_limits = TokenLimits(model.config.max_tokens, model.config.token_limit)
        self.cleaner = Cleaner.of(backend)
        self.outlier_scorer = OutlierScorer(model) if self.task.strangeness_quantiles else None

    def token_counts(self) -> TokenCounts:
        """Return how often each token occurred in training. A model without counts gives none."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        statistics = self.model.term_statistics
        if statistics is None:
            return TokenCounts(backend, {})
        keys, columns, counts = (part.cpu().numpy() for part in statistics.table.entries())
        is_counted = keys // KIND_STRIDE == TERM_KINDS["token"]
        if not self.task.kind.is_exclusive:  # The last column counts every row once.
            is_counted &= columns == len(self.task.labels)
        totals = np.bincount(keys[is_counted] % KIND_STRIDE, counts[is_counted])
        return TokenCounts(backend, {int(t): int(totals[t]) for t in np.flatnonzero(totals)})

    def answer(self, texts: list[Text]) -> Answers:
        """Return the scores, predicted labels and familiarity of some texts."""
        encoded = encode(texts, self.tokenizer, self.model.config)
        return self.answer_tokens(encoded).with_empty_texts_unfamiliar(texts)

    @torch.inference_mode()
    def _run(self, encoded: Batch, fields: list[Field]) -> ModelOutputs:
        """Run the model on a tokenizer's output, in batches that suit its device."""
        _leave_dead_threads()
        if self.outlier_scorer is not None and self.device != self.model.device:  # It was moved.
            self.device = self.model.device
            self.outlier_scorer = OutlierScorer(self.model)
        size = TOKENS_PER_BATCH if self.model.device.type == "cpu" else TOKENS_PER_GPU_BATCH
        return run_model(
            self.model, encoded, fields, max_tokens=size, outlier_scorer=self.outlier_scorer
        )

    def features(self, texts: list[Text]) -> np.ndarray:
        """Return the classifier's input for each text, `[texts, hidden]`."""
        encoded = encode(texts, self.tokenizer, self.model.config)
        return self._run(encoded, ["features"]).features.numpy()

    def with_offsets(self, text: Text) -> BatchEncoding:
        """Tokenize one text into tensors on the model's device, with each token's characters."""
        limit = self.model.config.token_limit
        parts = parts_to_tokenize(text, limit)
        with TOKENIZER_LOCK:
            encoded: BatchEncoding = self.tokenizer(
                *([part] for part in parts),
                truncation=True,
                max_length=room_in_tokens(limit, len(parts)),
                return_offsets_mapping=True,
                return_tensors="pt",
            )
        return encoded.to(self.model.device)

    @torch.inference_mode()
    def token_logits(self, text: Text) -> TokenLogits | None:
        """Run the encoder on a cleaned text, if the model has one and a tokenizer with offsets."""
        encoder = encoder_of(self.model)
        if encoder is None or not self.tokenizer.is_fast:
            return None
        encoded = self.with_offsets(text)
        ids = encoded["input_ids"]
        tokens = network_tokens(self.model.config, ids, None, encoded.get("token_type_ids"))
        [logits] = token_logits(self.model, tokens, encoder(tokens), ids.shape[1]).float().cpu()
        spans = zip(encoded.sequence_ids(), encoded["offset_mapping"][0].tolist(), strict=True)
        return TokenLogits(ids[0].tolist(), list(spans), logits.numpy())

    def answer_tokens(self, encoded: Batch) -> Answers:
        """Return what `answer` does, for a tokenizer's unpadded output."""
        lengths = np.array(list(map(len, encoded["input_ids"])))
        if self.outlier_scorer is None:
            outputs = self._run(encoded, ["scores"])
            outlier_scores = np.zeros(len(lengths))
        else:
            outputs = self._run(encoded, ["scores", "outlier_score"])
            outlier_scores = outputs.outlier_score.double().numpy()
        return self.task.answers(outputs.scores.numpy(), lengths, outlier_scores)


def _load_classifier(name: str) -> BaseClassifier:
    """Load a folder's model. Refuse one that is not ours, or whose weights do not fit."""
    described = PreTrainedConfig.get_config_dict(name)[0]
    classifiers = {kind.config_class.model_type: kind for _, kind in FAMILIES}
    if described.get("model_type") not in classifiers:
        raise InputError(
            f"{name} is not an hf-agn model: its type is {described.get('model_type')}. Train one "
            f"with `hf-agn train DATA --model {name} --output DIR`."
        )
    model, report = classifiers[described["model_type"]].from_pretrained(
        name, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True
    )
    unfit = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if unfit:
        raise InputError(
            f"The weights in {name}/model.safetensors do not fit its config.json: "
            f"{listing(sorted(unfit))}. Copy the model again, or retrain it."
        )
    loaded: BaseClassifier = model
    return loaded


def _check_records(config: BaseConfig) -> None:
    """Raise a `ValueError` for a part of the config that only hf-agn reads, and that is unfit."""
    task_of(config)  # Building it checks the policy, the data sets and the baseline.
    if config.strangeness_quantiles and set(config.strangeness_weights or ()) != WEIGHT_NAMES:
        raise ValueError("its strangeness_weights are not as hf-agn writes them")
    if config.probe is not None and len(config.probe) != 2:
        raise ValueError("its probe is not as hf-agn writes it")


def load_saved(source: str | os.PathLike[str], device: str = "auto") -> TorchScorer:
    """Open a saved folder or a Hub id on a device. No pickle is read, and none of its code runs."""
    _leave_dead_threads()
    chosen = choose_device(device)
    keep_to_cpu_quota()
    name = str(model_folder(source))
    if Path(name, MANIFEST).is_file() or not Path(name, "config.json").is_file():
        found = "it is an export" if Path(name, MANIFEST).is_file() else "it has no config.json"
        raise InputError(
            f"{name} is not a saved model: {found}. Give the folder that `hf-agn train` wrote."
        )
    try:
        with quiet_transformers():
            model = _load_classifier(name)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except InputError:
        raise
    except Exception as error:  # Each damaged file fails in its own reader's way.
        raise InputError(f"The model in {name} cannot be opened: {first_line(error)}") from error
    if model.config.vocabulary_digest not in (None, vocabulary_digest(tokenizer)):
        raise InputError(
            f"The tokenizer in {name} is not the one that the model was built with. Save that one "
            "into the folder with `tokenizer.save_pretrained`."
        )
    try:
        _check_records(model.config)
    except ValueError as error:
        raise InputError(f"{name}/config.json is damaged: {error}. Copy it again.") from error
    if has_changed(model):
        logger.warning(
            f"The model in {name} was trained further and not calibrated again, so it gives no "
            "familiarity, and no policy of its is known to hold. Call hf_agn.calibrate before "
            "saving it."
        )
        forget_measurements(model)
    model.config.has_rare_terms |= has_rare_words(tokenizer)
    torch.nn.Module.to(model, chosen)
    scorer = TorchScorer(model, tokenizer)
    warn_of_replaced_cleaning(scorer, Path(name))
    return scorer


def save_model(model: BaseClassifier, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Write a model and its tokenizer to a folder, without progress bars."""
    with quiet_transformers():
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
