"""Publishing a model on the Hub, in one commit."""

import logging
import shlex
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from hf_agn.atomic.own_files import CARD_FILE, ENDPOINT_FILES, RECIPE_FILE, own_files
from hf_agn.atomic.scratch import temporary_folder
from hf_agn.data.readers.yaml_files import read_yaml
from hf_agn.errors import InputError, first_line, listing
from hf_agn.hub.card import ModelConfig, card_for_repository
from hf_agn.hub.endpoint import write_endpoint_files
from hf_agn.inference.backends.pytorch import load_saved, save_model
from hf_agn.inference.loading import is_export
from hf_agn.inference.manifest import Manifest, copy_export
from hf_agn.models.privacy import NOT_FOR_THE_PUBLIC, what_it_reveals
from hf_agn.options import PushOptions, verb
from hf_agn.results import PushResult
from hf_agn.utils.local_paths import save_settings

logger = logging.getLogger(__name__)

LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."


def check_destination(repo_id: str, token: str | None) -> None:
    """Raise an `InputError` if `repo_id` is not a valid Hub name, or no token is given or stored.

    It does not contact the Hub.
    """
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(
            f'"{repo_id}" cannot name a repository. Give owner/name, in letters, digits, "-", "_" '
            'and ".".'
        ) from error
    if not (token or get_token()):
        raise InputError(f"There is no Hugging Face token to publish {repo_id} with. {LOG_IN}")


def _failure_message(error: Exception, repo_id: str) -> str:
    """Return the cause of a failed upload, and what to do about it."""
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        reason = error.server_message or "no reason given"
        advice = f"Check the owner's name. {LOG_IN}" if status in (401, 403, 404) else "Try again."
        return f"The Hub refused {repo_id} ({status}): {reason}\n{advice}"
    if isinstance(error, ValueError) and CARD_FILE in str(error):  # It has a line for each reason.
        return f"The Hub refused the card of {repo_id}: {error}\nCorrect {CARD_FILE}."
    return f"The upload to {repo_id} failed: {first_line(error)}\nCheck the connection."


def _stage(folder: Path, staged: Path) -> ModelConfig:
    """Write the model in `folder` into `staged` for upload, and return its config or manifest.

    A model is saved afresh, and an export copied file by file, so that nothing else in its folder
    can be uploaded.
    """
    if is_export(folder):
        copy_export(folder, staged)
        return Manifest.read(folder)
    scorer = load_saved(folder, "cpu")
    save_model(scorer.model, scorer.tokenizer, staged)
    if (folder / RECIPE_FILE).is_file():
        save_settings(read_yaml(folder / RECIPE_FILE), staged / RECIPE_FILE)
    config: ModelConfig = scorer.model.config
    return config


def _upload(
    api: HfApi, folder: Path, staged: Path, config: ModelConfig, repo_id: str, public: bool
) -> PushResult:
    """Create the repository if need be, and replace its model in one commit.

    Args:
        api: The Hub's client.
        folder: The user's folder, whose card is used.
        staged: The files to upload. The card and the endpoint's files are added to it.
        config: The model's config.
        repo_id: The repository.
        public: Whether anyone may download the model. If not, a public repository is refused.
    """
    repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
    repository = api.model_info(repo_id)
    if not (public or repository.private):
        raise InputError(
            f"{repo_id} exists and is public, so nothing was uploaded. To let anyone download the "
            "model, pass --public. Otherwise give another name, or make it private on the Hub."
        )
    if public and repository.private:
        logger.warning(
            f"{repo_id} exists and stays private. You can make it public in its settings on the "
            "Hub, which also makes all its earlier commits public."
        )
    card_for_repository(folder, config, repo_id).save(staged / CARD_FILE)
    held = [file.rfilename for file in repository.siblings or ()]
    foreign = sorted(set(ENDPOINT_FILES).intersection(held) - own_files(held))
    if is_export(staged) and foreign:
        logger.warning(f"{repo_id} keeps its own {listing(foreign)}, so no handler is added.")
    elif is_export(staged):  # A saved model needs a newer transformers than the service has.
        write_endpoint_files(staged)
    paths = (path for path in staged.rglob("*") if path.is_file())
    files = sorted(path.relative_to(staged).as_posix() for path in paths)
    stale = own_files(held).difference(files)
    additions = [CommitOperationAdd(name, staged / name) for name in files]
    deletions = [CommitOperationDelete(name) for name in sorted(stale)]
    commit = api.create_commit(
        repo_id, [*additions, *deletions], commit_message="Upload the model with hf-agn"
    )
    logger.info(
        f"{repo_id} is {'private' if repository.private else 'public'}. "
        f"{what_it_reveals(config.has_rare_terms)} Earlier commits stay downloadable."
    )
    return {
        "repo_id": repo_id,
        "url": f"{api.endpoint}/{repo_id}",
        "private": bool(repository.private),
        "commit": commit.oid,
        "files": files,
    }


@verb(PushOptions)
def push(options: PushOptions) -> PushResult:
    """Upload a model to the Hub in one commit. It goes to a private repository unless `public`.

    Example:
        >>> hf_agn.push("ticket-model", "acme/ticket-model")["url"]
    """
    folder = Path(options.model).expanduser()
    repo_id = options.repo_id
    public = options.public
    check_destination(repo_id, options.token)
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Give the one that holds the model.")
    with temporary_folder() as staged:
        config = _stage(folder, staged)
        if public and config.has_rare_terms:
            raise InputError(f"Nothing was uploaded. {NOT_FOR_THE_PUBLIC}")
        # A faulty card must leave no empty repository.
        card_for_repository(folder, config, repo_id)
        try:
            return _upload(HfApi(token=options.token), folder, staged, config, repo_id, public)
        except InputError:
            raise
        except Exception as error:  # The client's errors have no common class.
            again = ["hf-agn", "push", str(folder), repo_id, *(["--public"] if public else [])]
            raise InputError(
                f"{_failure_message(error, repo_id)} The model in {folder} is as it was; to "
                f"publish it, run `{shlex.join(again)}`."
            ) from error
