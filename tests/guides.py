"""Running a guide's shell commands as they are printed."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import tiny


def run_guide(name, folder):
    """Run them in `folder/work`, on a free port. Return what they printed and what they logged."""
    guide = (tiny.ROOT / "docs" / "guides" / name).read_text()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = "\n".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace("8000", port)
    (folder / "recipes").symlink_to(tiny.ROOT / "recipes")
    (folder / "work").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        (folder / "out").open("w") as out,
        (folder / "err").open("w") as err,
        subprocess.Popen(
            ["bash", "-ec", script],
            cwd=folder / "work",
            env=os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"},
            stdout=out,
            stderr=err,
            start_new_session=True,
        ) as process,
    ):
        status = process.wait()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    logged = (folder / "err").read_text()
    if "No candidate could be loaded" in logged:
        pytest.skip("the default's encoders cannot be downloaded")
    assert status == 0, logged[-3000:]
    return (folder / "out").read_text(), logged
