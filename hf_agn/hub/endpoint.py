"""What Hugging Face's Inference Endpoints need in a model's repository.

hf-agn cannot be installed there by name, so the part of it that serves goes along.
"""

import io
import tarfile
from pathlib import Path

from hf_agn.atomic.own_files import ENDPOINT_CODE, ENDPOINT_FILES

PACKAGE = Path(__file__).parents[1]
NOT_FOR_SERVING = {
    "cli",
    "evaluation",
    "experiments",
    "exporting",
    "hub",
    "reviewing",
    "routing",
    "server",
    "statistics",
    "training",
}
REQUIREMENTS = [
    "filelock",
    "ijson",
    "jinja2",
    "lazy-loader",
    "numpy>=2",
    "pyyaml",
    "selectolax>=1.0",
    "tokenizers>=0.23",
    "wrapt>=2",
]
FOR_AN_EXPORT = ["numba>=0.68", "onnxruntime>=1.32", "safetensors>=0.8"]
FOR_A_SAVED_MODEL = ["accelerate>=1.16", "datasets>=5.2", "torch>=2.9", "transformers>=5.27,<6"]


def _write_code(path: Path) -> None:
    """Write a tar file at `path` of the hf-agn source files that loading and predicting need.

    Entries have no owners or times, so that the same code gives the same file.
    """
    with tarfile.open(path, "w") as archive:
        for source in sorted([*PACKAGE.rglob("*.py"), PACKAGE / "__init__.pyi"]):
            if source.relative_to(PACKAGE).parts[0] not in NOT_FOR_SERVING:
                content = source.read_bytes()
                entry = tarfile.TarInfo(source.relative_to(PACKAGE.parent).as_posix())
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))


def write_endpoint_files(folder: Path, is_export: bool) -> None:
    """Write into `folder` the files that Hugging Face's Inference Endpoints need to serve a model.

    They are `handler.py`, its requirements, and an archive of hf-agn's code. `is_export` chooses
    onnxruntime over torch in the requirements.
    """
    handler, requirements, _ = (folder / name for name in ENDPOINT_FILES)
    handler.write_bytes(Path(__file__).with_name("handler.py").read_bytes())
    needed = [*REQUIREMENTS, *(FOR_AN_EXPORT if is_export else FOR_A_SAVED_MODEL)]
    requirements.write_text("\n".join(sorted(needed)) + "\n", encoding="utf-8")
    _write_code(folder / ENDPOINT_CODE)
