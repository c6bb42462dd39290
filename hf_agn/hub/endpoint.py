"""What Hugging Face's Inference Endpoints need in an export's repository.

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
    "models",
    "reviewing",
    "routing",
    "server",
    "statistics",
    "training",
}
# The service installs these over its own, older transformers. Without versions, they replace none
# of its packages.
REQUIREMENTS = [
    "filelock",
    "ijson",
    "lazy-loader",
    "numpy",
    "onnxruntime",
    "pyyaml",
    "selectolax",
    "tokenizers",
    "wrapt",
]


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


def write_endpoint_files(folder: Path) -> None:
    """Write into `folder` the files with which Inference Endpoints serve an export.

    They are `handler.py`, its requirements, and an archive of hf-agn's code.
    """
    handler, requirements, _ = (folder / name for name in ENDPOINT_FILES)
    handler.write_bytes(Path(__file__).with_name("handler.py").read_bytes())
    requirements.write_text("\n".join(REQUIREMENTS) + "\n", encoding="utf-8")
    _write_code(folder / ENDPOINT_CODE)
