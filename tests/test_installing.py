"""The package as users get it. Its dependencies are borrowed from the running environment."""

import json

import pytest
import tiny

pytestmark = pytest.mark.long

PIP = [
    "-m",
    "pip",
    "install",
    "--no-deps",
    "--no-build-isolation",
    "--no-index",
    "--target",
    "site",
]


def run_the_main_job(python, site):
    path = {"PYTHONPATH": str(site)}
    assert python("-c", "import hf_agn; print(hf_agn.__file__)", **path).startswith(str(site))
    command = site / "bin" / "hf-agn"
    call = ["train", tiny.EXAMPLE, "--output=m", "--recipe=paper", "--json", *tiny.QUICK_FLAGS]
    assert json.loads(python(command, *call, **path))["validation"]["rows"] == 24
    assert python(command, "predict", "m", "--text=hello", **path).split()[0] in tiny.LABELS


def test_a_wheel_built_from_the_source_archive_runs_the_main_job(python, tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", "dist", tiny.ROOT)
    python(*PIP, *(tmp_path / "dist").glob("*.whl"))
    run_the_main_job(python, tmp_path / "site")


@pytest.mark.skipif(not (tiny.ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_runs_the_main_job(python, tmp_path):
    python(*PIP, f"git+{tiny.ROOT.as_uri()}")
    run_the_main_job(python, tmp_path / "site")
