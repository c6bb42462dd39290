"""Serves this model on Hugging Face's Inference Endpoints, with the answers of `hf-agn predict`."""

import importlib
import importlib.util
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

PARAMETERS = ("top_k", "min_confidence", "min_familiarity")


class EndpointHandler:
    """Inference Endpoints create this with the model's folder, and call it for each request.

    Unless hf-agn is installed, it is unpacked from the archive in that folder.
    """

    def __init__(self, path: str = "") -> None:
        if importlib.util.find_spec("hf_agn") is None:
            self.code = tempfile.TemporaryDirectory()
            with tarfile.open(Path(path, "hf_agn.tar")) as archive:
                archive.extractall(self.code.name, filter="data")
            sys.path.append(self.code.name)
        self.predictor = importlib.import_module("hf_agn").load(Path(path))

    def __call__(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        """Return a prediction for each input. A record's `id` comes back with it.

        Args:
            data: The request. `inputs` is a text, a record or a list of those, and `parameters`
                may hold `top_k`, `min_confidence` and `min_familiarity`.
        """
        inputs = data["inputs"] if isinstance(data["inputs"], list) else [data["inputs"]]
        given = data.get("parameters") or {}
        parameters = {name: given[name] for name in PARAMETERS if name in given}
        answers = self.predictor.predict(inputs, **parameters)
        return [
            {"id": row["id"], **answer} if isinstance(row, dict) and "id" in row else answer
            for row, answer in zip(inputs, answers, strict=True)
        ]
