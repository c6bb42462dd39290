"""Finding a model's folder on this machine, or downloading it from the Hugging Face Hub."""

import os
from pathlib import Path

from hf_agn.atomic.own_files import CARD_FILE, CONFIG, MANIFEST, holds_own_model, own_files
from hf_agn.errors import InputError, first_line
from hf_agn.utils.local_paths import is_hub_id, why_not_on_the_hub

EXPORT_FILES = [
    *("*export.json", "*model.onnx", "*tokenizer.json", "*term_table.safetensors", "*config.json")
]
MODEL_FILES = [
    *("config.json", "recipe.yaml", "model*.safetensors*", "tokenizer*", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.*", "merges.txt", "bpe.codes", "*.model"),
]


def _download(repo_id: str, revision: str | None, patterns: list[str]) -> Path:
    """Download the files that match `patterns` into the Hub's cache, and return their folder."""
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(snapshot_download(repo_id, revision=revision, allow_patterns=patterns))
    except errors.RevisionNotFoundError as error:
        raise InputError(
            f'{repo_id} has no revision "{revision}". Give a branch, a tag or a commit.'
        ) from error
    except errors.GatedRepoError as error:
        raise InputError(
            f"{repo_id} is gated. Ask for access on its page, and run `hf auth login`."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"There is no model at {repo_id}: it is not a folder, and the Hugging Face Hub does "
            "not have it. Check the path or the id. For a private one, run `hf auth login`."
        ) from error
    except Exception as error:  # The client and its HTTP library each have their own.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None
        reason = first_line(cause or error)
        if said := getattr(cause or error, "server_message", None):
            reason += f" ({said})"
        raise InputError(
            f"{repo_id} is not a folder, and the Hugging Face Hub did not supply it: {reason}\n"
            "Check the connection, and try again."
        ) from error


def model_folder(source: str | os.PathLike[str], revision: str | None = None) -> Path:
    """Return the local folder of a saved model or an export, downloading it if need be.

    Args:
        source: A folder or a Hub id.
        revision: A branch, tag or commit on the Hub. All the files come from one commit.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The model is a {type(source).__name__}. Give a folder, a Hub id, or what hf_agn.load "
            "returned."
        )
    folder = Path(source).expanduser()
    if os.path.exists(folder):
        if revision is not None:
            raise InputError(f"{source} is a folder, and --revision applies only to a Hub id.")
        return folder
    if not is_hub_id(source):
        raise InputError(
            f"There is no model at {source}. Check the path. {why_not_on_the_hub(source)}"
        )
    source = str(source)
    folder = _download(source, revision, [CONFIG, MANIFEST])
    commit = folder.name
    if (folder / MANIFEST).exists():
        return _download(source, commit, EXPORT_FILES)
    if not holds_own_model(folder):
        raise InputError(
            f"{source} is not an hf-agn model. If it is an encoder, train one with "
            f"`hf-agn train DATA --model {source} --output DIR`."
        )
    return _download(source, commit, MODEL_FILES)


def folder_version(folder: Path) -> object:
    """Return the inode, size and modification time of each of a model's files, by name.

    Comparing two results shows whether the model has changed. The model card is left out. The
    result is `None` if the files cannot be read, as while the folder is being replaced.
    """
    try:
        places = ("", "onnx/", "fallback/", "fallback/onnx/")
        paths = [path for at in places for path in folder.glob(f"{at}*")]
        names = own_files([path.relative_to(folder).as_posix() for path in paths]) - {CARD_FILE}
        found = {name: (folder / name).stat() for name in sorted(names)}
    except OSError:  # It is being replaced.
        return None
    return {name: (s.st_ino, s.st_size, s.st_mtime_ns) for name, s in found.items()}
