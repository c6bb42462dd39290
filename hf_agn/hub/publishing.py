"""Publishing a model on the Hub, in one commit."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from hf_agn.errors import InputError, first_line
from hf_agn.hub.card import CARD_FILE, Described, card_for_repository
from hf_agn.models.modeling_base import PRIVACY_WARNING
from hf_agn.preparation.quiet import quiet_transformers
from hf_agn.serving.loading import export_folder
from hf_agn.serving.manifest import Manifest, copy_export
from hf_agn.serving.torch_predictor import load_saved
from hf_agn.training.recipe import RECIPE_FILE

logger = logging.getLogger(__name__)

LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."


def check_destination(repo_id: str, token: str | None) -> None:
    """What can be known without asking the Hub."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(
            f'"{repo_id}" cannot name a repository. Give owner/name, in letters, digits, "-", "_" '
            'and ".".'
        ) from error
    if not (token or get_token()):
        raise InputError(f"There is no Hugging Face token to publish {repo_id} with. {LOG_IN}")


def _repository(api: HfApi, repo_id: str, private: bool) -> str:
    full_id: str = api.create_repo(repo_id, private=private or None, exist_ok=True).repo_id
    if private and api.model_info(full_id).private is False:
        raise InputError(
            f"{full_id} exists and is public, so nothing was uploaded. Make it private in its "
            "settings on the Hub, or give another name."
        )
    return full_id


def _failure(error: Exception, repo_id: str) -> str:
    if not isinstance(error, HfHubHTTPError):
        return f"The upload to {repo_id} failed: {first_line(error)}\nCheck the connection."
    status, reason = error.response.status_code, error.server_message or "no reason given"
    advice = f"Check the owner's name. {LOG_IN}" if status in (401, 403, 404) else "Try again."
    return f"The Hub refused {repo_id} ({status}): {reason}\n{advice}"


def _stage(folder: Path, staged: Path) -> Described:
    """A model is saved afresh, so nothing else that lies in its folder can be uploaded."""
    if export_folder(folder):
        copy_export(folder, staged)
        return Manifest.read(folder)
    predictor = load_saved(folder)
    with quiet_transformers():
        predictor.model.save_pretrained(staged)
    predictor.tokenizer.save_pretrained(staged)
    if (folder / RECIPE_FILE).is_file():
        shutil.copy(folder / RECIPE_FILE, staged)
    config: Described = predictor.model.config
    return config


def publish(folder: Path, repo_id: str, private: bool, token: str | None) -> dict[str, Any]:
    check_destination(repo_id, token)
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Give the one that holds the model.")
    with tempfile.TemporaryDirectory() as scratch:
        staged, api = Path(scratch), HfApi(token=token)
        config = _stage(folder, staged)
        # A faulty card must leave no empty repository.
        card_for_repository(folder, config, repo_id)
        logger.warning(PRIVACY_WARNING)
        try:
            repo_id = _repository(api, repo_id, private)
            card_for_repository(folder, config, repo_id).save(staged / CARD_FILE)
            paths = (path for path in staged.rglob("*") if path.is_file())
            files = sorted(path.relative_to(staged).as_posix() for path in paths)
            commit = api.create_commit(
                repo_id,
                [CommitOperationAdd(name, staged / name) for name in files],
                commit_message="Upload the model with hf-agn",
            )
        except InputError:
            raise
        except Exception as error:  # The client, its HTTP library and its uploaders each have some.
            raise InputError(
                f"{_failure(error, repo_id)} The model in {folder} is as it was; to publish it, "
                f"run `hf-agn push {folder} {repo_id}{' --private' * private}`."
            ) from error
    url = f"{api.endpoint}/{repo_id}"
    return {"repo_id": repo_id, "url": url, "commit": commit.oid, "files": files}
