"""Holding the model that is served, and taking up a new one when its folder is replaced."""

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

SECONDS_BETWEEN_LOOKS = 0.5


def _set_lasting_objects_aside() -> None:
    """Otherwise each full garbage collection goes through every library, while requests wait."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class ServedModel:
    def __init__(self, options: ServeOptions) -> None:
        self.options = options
        source = options.model
        is_folder = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
        # It is not resolved, so that a link may be pointed at another folder.
        self.folder = Path(str(source)).expanduser() if is_folder else None
        self.version = None if self.folder is None else folder_version(self.folder)
        self.predictor = self._load()
        _set_lasting_objects_aside()
        self.loads = 1
        self.failed_loads = 0

    def _load(self) -> ExplainingPredictor:
        predictor = load(self.options.model, revision=self.options.revision)
        if self.folder is not None and not is_export(self.folder):
            # Saved weights are mapped from their file, which someone may write over.
            predictor = copy.deepcopy(predictor)
        if not np.isfinite(
            predictor.scores([("a", "b") if predictor.task.has_pairs else "a"])
        ).all():
            raise InputError("The model's scores are not numbers. Copy it again, or retrain it.")
        return predictor

    async def _take_up(self, folder: Path, version: object) -> None:
        try:
            predictor = await asyncio.to_thread(self._load)
        except Exception as error:  # Whatever is wrong with it, the earlier one still serves.
            self.failed_loads += 1
            logger.warning(f"The earlier model goes on serving. {first_line(error)}")
        else:
            if folder_version(folder) != version:  # It may be half of one, and half of the next.
                return
            self.predictor = predictor
            _set_lasting_objects_aside()
            self.loads += 1
            logger.info(f"Serving the new model in {folder}.")
        self.version = version

    async def watch(self) -> None:
        """A changed folder is loaded once it has stood still between two looks."""
        seen = self.version
        while self.folder is not None:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            before, seen = seen, folder_version(self.folder)
            if seen == before and seen != self.version:
                await self._take_up(self.folder, seen)
