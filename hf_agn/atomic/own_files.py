"""Tell the files of a saved model or an export from any others in the same folder."""

import json
import re
from collections.abc import Collection
from pathlib import Path

CONFIG = "config.json"
MANIFEST = "export.json"
RECIPE_FILE = "recipe.yaml"
CARD_FILE = "README.md"
# What `push` adds for Inference Endpoints.
ENDPOINT_CODE = "hf_agn.tar"
ENDPOINT_FILES = ("handler.py", "requirements.txt", ENDPOINT_CODE)
MODEL_TYPES = ("agn", "adasent")
EXPORT_FILE = re.compile(
    r"(fallback/)*(export\.json|config\.json|(onnx/)?model\.onnx|tokenizer(_config)?\.json"
    r"|term_table\.safetensors|README\.md)"
)
MODEL_FILE = re.compile(
    r"config\.json|recipe\.yaml|README\.md|model(-\d+-of-\d+)?\.safetensors(\.index\.json)?"
    r"|tokenizer(_config)?\.json|special_tokens_map\.json|added_tokens\.json|chat_template\.jinja"
)
# What a tokenizer saves when it has no `tokenizer.json`.
VOCABULARY_FILE = re.compile(r"vocab\.(txt|json)|merges\.txt|bpe\.codes|[\w.]+\.model")
# A saved model carries a copy of these.
CODE_FILES = {path.name for path in Path(__file__).parents[1].glob("models/*.py")}


def _is_model_file(name: str, names: Collection[str]) -> bool:
    """Return whether `name` is a file that saving a model writes, such as `config.json`.

    `names` lists the whole folder. A file like `vocab.txt` counts only without a `tokenizer.json`.
    """
    if MODEL_FILE.fullmatch(name) or name in CODE_FILES:
        return True
    return "tokenizer.json" not in names and VOCABULARY_FILE.fullmatch(name) is not None


def own_files(names: Collection[str]) -> set[str]:
    """Return those paths in a folder's or a repo's listing that hf-agn writes, going by name.

    They are the files of a saved model or an export, if its `config.json` or `export.json` is
    there.
    """
    found: set[str] = set()
    has_weights = any(name.startswith("model") and ".safetensors" in name for name in names)
    if CONFIG in names and (has_weights or MANIFEST not in names):  # An export has a config too.
        found.update(name for name in names if _is_model_file(name, names))
    if MANIFEST in names:
        found.update(filter(EXPORT_FILE.fullmatch, names))
    if found:
        found.update(name for name in ENDPOINT_FILES if name in names and ENDPOINT_CODE in names)
    return found


def _read_json_object(path: Path) -> dict[str, object]:
    """Return the JSON object in a file, or `{}` if it is unreadable or holds something else."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def is_foreign_card(path: Path) -> bool:
    """Return whether `path` is an existing model card that hf-agn did not write."""
    return path.is_file() and b"A text classifier made with hf-agn" not in path.read_bytes()


def holds_own_model(folder: Path) -> bool:
    """Return whether a folder's config or export manifest was written by hf-agn."""
    if not (folder / MANIFEST).exists():
        return _read_json_object(folder / CONFIG).get("model_type") in MODEL_TYPES
    manifest = _read_json_object(folder / MANIFEST)
    return {"format_version", "label_names", "sha256"} <= manifest.keys()
