"""The files by which transformers.js and text-embeddings-inference open an export.

To them it is a BERT classifier, since all that they do with one is to tokenize a text, run its
graph and read `logits`. hf-agn itself reads neither of the two configs.
"""

import copy
import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from hf_agn.atomic.own_files import CONFIG
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.manifest import TOKENIZER, TOKENIZER_CONFIG
from hf_agn.tokenization.final_sigma import add_sigma_step


def _portable_tokenizer(original: Tokenizer, splits_special_tokens: bool) -> Tokenizer:
    """Return a copy of a tokenizer that gives the same ids in JavaScript as in Python.

    JavaScript has no option to read `[SEP]` in a text as plain text, so such tokens are taken off
    the list of those that are looked for. They stay in the vocabulary.
    """
    tokenizer = copy.deepcopy(original)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    add_sigma_step(tokenizer)
    described = json.loads(tokenizer.to_str())
    own = tokenizer.get_vocab(with_added_tokens=False)
    described["added_tokens"] = [
        token
        for token in described["added_tokens"]
        if not (splits_special_tokens and token["special"] and token["content"] in own)
    ]
    return Tokenizer.from_str(json.dumps(described))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a small JSON file."""
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def write_tokenizer_and_configs(original: TorchScorer, backend: Tokenizer, folder: Path) -> None:
    """Write an export's tokenizer, which `backend` is, and the configs for other runtimes."""
    config = original.model.config
    tokenizer = original.tokenizer
    portable = _portable_tokenizer(backend, bool(tokenizer.split_special_tokens))
    portable.save(str(folder / TOKENIZER), pretty=False)
    _write_json(
        folder / TOKENIZER_CONFIG,
        {
            "tokenizer_class": "BertTokenizer",  # In JavaScript, it only adds the segment ids.
            "model_max_length": config.token_limit,
            "pad_token": tokenizer.pad_token,
            "unk_token": tokenizer.unk_token,
            "eos_token": tokenizer.eos_token,
        },
    )
    labels = original.task.labels
    _write_json(
        folder / CONFIG,
        {
            "model_type": "bert",
            "architectures": ["BertForSequenceClassification"],
            "problem_type": original.task.kind.problem_type or "single_label_classification",
            "id2label": dict(enumerate(labels)),
            "label2id": {name: number for number, name in enumerate(labels)},
            "max_position_embeddings": config.token_limit,
            "pad_token_id": tokenizer.pad_token_id or 0,
            "transformers.js_config": {"dtype": "fp32"},  # A browser would look for another file.
        },
    )
