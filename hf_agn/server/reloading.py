"""The model that is served, and reloading it when its folder is replaced."""

import asyncio
import copy
import gc
import logging
import os
from pathlib import Path

import numpy as np

from hf_agn.errors import InputError, first_line
from hf_agn.explaining.predictor import ExplainingPredictor, load
from hf_agn.inference.hub_files import folder_version
from hf_agn.inference.loading import is_export
from hf_agn.options import ServeOptions

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # set by hand


def _freeze_live_objects() -> None:
    """Collect garbage, and hide the objects that remain from later collections.

    Otherwise each full collection goes through every library, while requests wait.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class ServedModel:
    """Holds the current `predictor`, which `watch` replaces when the model's folder changes."""

    def __init__(self, options: ServeOptions) -> None:
        self.options = options
        source = options.model
        is_folder = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
        # It is not resolved, so that a link may be pointed at another folder.
        self.folder = Path(str(source)).expanduser() if is_folder else None
        self.version = None if self.folder is None else folder_version(self.folder)
        self.predictor = self._load()
        _freeze_live_objects()
        self.loads = 1
        self.failed_loads = 0

    def _load(self) -> ExplainingPredictor:
        """Load the model, and check that it gives finite scores."""
        options = self.options
        predictor = load(options.model, revision=options.revision, device=options.device)
        if self.folder is not None and not is_export(self.folder):
            # Saved weights are mapped from their file, which someone may write over.
            predictor = copy.deepcopy(predictor)
        scores = predictor.scores([("a", "b") if predictor.task.has_pairs else "a"])
        if not np.isfinite(scores).all():
            raise InputError("The model's scores are not numbers. Copy it again, or retrain it.")
        return predictor

    async def _reload(self, folder: Path, version: object) -> None:
        """Switch to the model in `folder`, if it loads and the folder is still at `version`."""
        try:
            predictor = await asyncio.to_thread(self._load)
        except Exception as error:  # Whatever is wrong with it, the earlier one still serves.
            self.failed_loads += 1
            logger.warning(f"The earlier model goes on serving. {first_line(error)}")
        else:
            if folder_version(folder) != version:  # It may be half of one, and half of the next.
                return
            self.predictor = predictor
            _freeze_live_objects()
            self.loads += 1
            logger.info(f"Serving the new model in {folder}.")
        self.version = version

    async def watch(self) -> None:
        """Poll the folder, and reload it once it has changed and then stood still for one poll.

        For a model from the Hub, this returns at once.
        """
        seen = self.version
        while self.folder is not None:
            await asyncio.sleep(POLL_SECONDS)
            before = seen
            seen = folder_version(self.folder)
            if seen == before and seen != self.version:
                await self._reload(self.folder, seen)
