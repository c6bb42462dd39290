"""Saving an older model in the current format, so that other programs read it as hf-agn does."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from hf_agn.atomic.outputs import OutputFolder, require_outside
from hf_agn.atomic.own_files import CARD_FILE, RECIPE_FILE
from hf_agn.errors import InputError
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.loading import is_export, load_scorer
from hf_agn.inference.manifest import copy_export
from hf_agn.options import UpgradeOptions, verb
from hf_agn.results import UpgradeResult
from hf_agn.routing.threshold import POLICY_START

if TYPE_CHECKING:
    from hf_agn.inference.backends.pytorch import TorchScorer


def _output_folder(options: UpgradeOptions, source: Path) -> OutputFolder:
    """Return the folder to write: `--output`, or else the model's own, which must be local."""
    if options.output is not None:
        require_outside(options.output, source)
        return OutputFolder(options.output, options.overwrite, [source])
    if not Path(options.model).expanduser().is_dir():
        raise InputError(f"{options.model} is on the Hub. Give --output, a folder to save it in.")
    return OutputFolder(options.model, overwrite=True)


@verb(UpgradeOptions)
def upgrade(options: UpgradeOptions) -> UpgradeResult:
    """Save a model or an export again, with the fixes that hf-agn applies when it loads it.

    Without `output`, the model's own folder is replaced.

    Example:
        >>> hf_agn.upgrade("ticket-model")["mended_cleaning"]
    """
    source = model_folder(options.model, options.revision)
    output = _output_folder(options, source)
    scorer = load_scorer(source, compiled=False, device="cpu")
    was_mended = scorer.was_mended
    with output.claimed() as scratch:
        target = scratch / "model"
        if is_export(source):
            copy_export(source, target)
        else:
            from hf_agn.inference.backends.pytorch import save_model  # It needs torch.

            saved = cast("TorchScorer", scorer)
            save_model(saved.model, saved.tokenizer, target)
        for name in (CARD_FILE, RECIPE_FILE):
            if (source / name).is_file():
                content = (source / name).read_bytes()
                if was_mended:
                    content = content.partition(POLICY_START.encode())[0]
                (target / name).write_bytes(content)
        output.publish(target)
    return {"output": output.name, "mended_cleaning": was_mended}
