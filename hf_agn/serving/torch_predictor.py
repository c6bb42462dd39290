"""The predictor for a saved `transformers` folder."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerBase

from hf_agn.errors import InputError, first_line, listing
from hf_agn.models.backbones import vocabulary_digest
from hf_agn.models.families import FAMILIES
from hf_agn.models.modeling_base import BaseClassifier
from hf_agn.preparation.batches import group_by_length, model_inputs
from hf_agn.preparation.quiet import quiet_transformers
from hf_agn.preparation.tokenizing import CutTexts, encode
from hf_agn.serving.predictor import Predictor
from hf_agn.tables.table import Text

TOKENS_PER_BATCH = 4096


class TorchPredictor(Predictor):
    def __init__(self, model: BaseClassifier, tokenizer: PreTrainedTokenizerBase) -> None:
        config = model.config
        unset = [0.5] * len(config.label_names)
        super().__init__(
            config.label_names,
            config.text_columns,
            config.label_column,
            config.text_pair_column,
            (config.thresholds or unset) if config.multi_label else None,
        )
        self.model, self.tokenizer, self.cut_texts = model.eval(), tokenizer, CutTexts(config)

    @torch.inference_mode()
    def _probabilities(self, texts: list[Text]) -> np.ndarray:
        encoded = encode(texts, self.tokenizer, self.model.config)
        lengths = list(map(len, encoded["input_ids"]))
        self.cut_texts.add(np.array(lengths))
        probabilities = np.empty((len(texts), len(self.label_names)), dtype=np.float32)
        for rows in group_by_length(lengths, TOKENS_PER_BATCH):
            logits = self.model(**model_inputs(encoded, rows, self.model.device)).logits.float()
            scores = logits.sigmoid() if self.multi_label else logits.softmax(-1)
            probabilities[rows] = scores.cpu().numpy()
        return probabilities

    def report_cut_texts(self) -> None:
        self.cut_texts.report()


def _load_classifier(name: str) -> BaseClassifier:
    described: dict[str, Any] = PreTrainedConfig.get_config_dict(name)[0]
    classifiers: dict[str, Any] = {kind.config_class.model_type: kind for _, kind in FAMILIES}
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


def load_saved(source: str | os.PathLike[str]) -> TorchPredictor:
    """Open a saved folder or a Hub id. No pickle is read, and none of its code is run."""
    name = os.path.expanduser(source)
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise InputError(
            f"{name} is not a saved model: it has no config.json. Give the folder that "
            "`hf-agn train` wrote."
        )
    try:
        with quiet_transformers():
            model = _load_classifier(name)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except InputError:
        raise
    except Exception as error:  # Each damaged file fails in its own reader's way.
        if Path(name).exists():
            raise InputError(
                f"The model in {name} cannot be opened: {first_line(error)}"
            ) from error
        raise InputError(
            f"There is no model at {name}: it is not a folder, and the Hugging Face Hub did not "
            f"supply it. Check the path or the id. ({first_line(error)})"
        ) from error
    if model.config.vocabulary_digest not in (None, vocabulary_digest(tokenizer)):
        raise InputError(
            f"The tokenizer in {name} is not the one that the model was built with. Save that one "
            "into the folder with `tokenizer.save_pretrained`."
        )
    if torch.cuda.is_available():
        torch.nn.Module.to(model, "cuda")
    return TorchPredictor(model, tokenizer)
