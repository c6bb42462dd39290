"""Running `hf-agn` as a process that a test can interrupt."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def start(*arguments, prepare=lambda: None, program=("-m", "hf_agn")):
    def before():
        # A test run in the background inherits an ignored Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        prepare()

    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        preexec_fn=before,
    )


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def contents(folder):
    """Every file but the card, which names the folder and the command."""
    files = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != "README.md")
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in files}
