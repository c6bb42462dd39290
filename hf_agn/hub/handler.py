"""Serves this export on Hugging Face's Inference Endpoints, with the model's policy."""

import importlib.util
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

# Each one's type, since those in a URL's query arrive as strings.
PARAMETERS = {"top_k": int, "min_confidence": float, "min_familiarity": float}


class EndpointHandler:
    """Inference Endpoints create this with the export's folder, and call it for each request.

    Unless hf-agn is installed, it is unpacked from the archive in that folder.
    """

    def __init__(self, path: str = "") -> None:
        if importlib.util.find_spec("hf_agn") is None:
            self.code = tempfile.TemporaryDirectory()
            with tarfile.open(Path(path, "hf_agn.tar")) as archive:
                archive.extractall(self.code.name, filter="data")
            sys.path.append(self.code.name)
        from hf_agn.inference.loading import load_scorer
        from hf_agn.inference.predictor import Predictor

        # Numba, which the compiled path needs, would change the version of NumPy.
        self.predictor = Predictor(load_scorer(Path(path), compiled=False))

    def __call__(self, data: dict[str, Any]) -> list[list[dict[str, Any]]]:
        """Return each input's labels with their scores, the best first.

        The best also has the answer's other keys, such as `unsure`, and a record's `id`.

        Args:
            data: The request. `inputs` is a text, a record or a list of those, and `parameters`
                may hold `top_k`, `min_confidence` and `min_familiarity`.
        """
        from hf_agn.inference.task_schema import ranked_labels

        inputs = data["inputs"] if isinstance(data["inputs"], list) else [data["inputs"]]
        given = data.get("parameters") or {}
        parameters: dict[str, Any] = {"top_k": len(self.predictor.task.labels)}
        for name, kind in PARAMETERS.items():
            if given.get(name) is not None:
                parameters[name] = kind(given[name])
        answers = self.predictor.predict(inputs, **parameters)
        ids = ({"id": row["id"]} if isinstance(row, dict) and "id" in row else {} for row in inputs)
        return [ranked_labels({**own, **answer}) for own, answer in zip(ids, answers, strict=True)]
