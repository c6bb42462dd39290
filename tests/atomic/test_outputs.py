"""An output replaces only what it may, however its path is spelled and wherever it lies."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import tiny
from child import contents, start, wait_until
from hypothesis import given, settings
from hypothesis import strategies as st
from written import write_csv

import hf_agn
from hf_agn.atomic import replacing
from hf_agn.atomic.outputs import OutputFolder

pytestmark = pytest.mark.usefixtures("in_empty_folder")

EXPORT = tiny.ROOT / "tests" / "formats" / "export-v1" / "cascade" / "fallback"
TRAIN = ["train", tiny.EXAMPLE, *tiny.QUICK_FLAGS]
STEPS = [
    "build",
    "..",
    ".",
    "models",
    "link",
    "data",
    "train",
    "in.csv",
    "new",
    "alias.csv",
    "work",
]


def everything_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def lay_out(root):
    """A working folder, deep enough that no spelling leaves `root`."""
    work = root / "a" / "b" / "c" / "d" / "work"
    (work / "data" / "train").mkdir(parents=True)
    (work / "models").mkdir()
    for name in ("models/notes.txt", "models/README.md", "data/train/one.txt", "../beside.txt"):
        (work / name).write_text(name)
    write_csv(work / "in.csv", [["text"], ["where is my parcel"]])
    (work / "link").symlink_to("models")
    (work / "alias.csv").symlink_to("in.csv")
    return work


@settings(max_examples=80)
@given(
    steps=st.lists(st.sampled_from(STEPS), min_size=1, max_size=4),
    absolute=st.booleans(),
    ending=st.sampled_from(["", "/", "/."]),
    overwrite=st.booleans(),
)
def test_no_spelling_of_an_output_loses_a_file(cli, tmp_path, steps, absolute, ending, overwrite):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    work = lay_out(root)
    os.chdir(work)
    before = everything_under(root)
    output = "/".join([str(work), *steps] if absolute else steps) + ending
    command = ["predict", EXPORT, "in.csv"] if steps[-1].endswith(".csv") else ["export", EXPORT]

    outcome = cli(*command, "--output", output, *(["--overwrite"] if overwrite else []))

    assert outcome.status in (0, 2)
    assert everything_under(root).items() >= before.items()
    if outcome.status == 0:
        assert os.path.exists(os.path.realpath(output))


@pytest.mark.parametrize("output", ["build/../models", "build/..", "link", "data/train"])
def test_train_replaces_no_folder_of_the_users(cli, tmp_path, output):
    os.chdir(lay_out(tmp_path))
    before = everything_under(tmp_path)
    for flags in ([], ["--overwrite"]):
        assert cli(*TRAIN, "--output", output, *flags).status == 2
    assert everything_under(tmp_path) == before


@pytest.mark.parametrize(
    "stray", ["notes.txt", "train.py", "vocab.txt", "README.md", "checkpoint-5/x.json"]
)
def test_overwrite_names_a_file_that_someone_put_beside_a_model(cli, trained, stray):
    shutil.copytree(trained(), "m")
    Path("m", stray).parent.mkdir(exist_ok=True)
    Path("m", stray).write_text("mine")
    outcome = cli("export", EXPORT, "--output", "m", "--overwrite")
    assert outcome.status == 2
    assert stray.partition("/")[0] in outcome.err
    assert Path("m", stray).read_text() == "mine"


def test_overwrite_keeps_another_programs_model_and_the_runs_own_vectors(cli, trained, encoder):
    shutil.copytree(encoder("bert"), "encoder")
    shutil.copytree(trained(), "m")
    assert "did not write" in cli(*TRAIN, "--output", "encoder", "--overwrite").err
    assert "the input m" in cli(*TRAIN, "--set=word_vectors=m", "--output=m", "--overwrite").err
    assert contents("encoder") == contents(encoder("bert"))
    assert contents("m") == contents(trained())


def test_a_file_that_is_piped_in_is_not_replaced():
    write_csv("in.csv", [["text"], ["where is my parcel"]])
    command = [sys.executable, "-m", "hf_agn", "predict", EXPORT, "--output=in.csv", "--overwrite"]
    with open("in.csv") as file:
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert "is the input" in done.stderr


def test_a_page_replaces_only_an_earlier_page(cli):
    Path("index.html").write_text("<!DOCTYPE html><title>mine</title>")
    call = ["explain", EXPORT, "--text", "refund", "--html"]
    assert cli(*call, "nowhere/../index.html").status == 2
    assert "mine" in Path("index.html").read_text()
    assert [cli(*call, "why.html").status for _ in range(2)] == [0, 0]


def test_a_second_run_for_the_same_file_is_refused_and_a_killed_ones_texts_are_cleared(cli):
    with start("predict", EXPORT, "-", "--output", "out.xlsx") as process:
        print(*tiny.TEXTS * 4, sep="\n", file=process.stdin, flush=True)
        wait_until(lambda: any(Path().glob(".out*/*/openpyxl*")))
        [scratch] = Path().glob(".out*")
        assert mode(scratch) == 0o700
        second = cli("predict", EXPORT, "--text", "a", "--output", "out.xlsx", "--overwrite")
        assert "Another run is writing out.xlsx" in second.err
        assert cli("predict", EXPORT, "--text", "a", "--output", "other.csv").status == 0
        assert any(scratch.glob("*/openpyxl*"))
        process.kill()

    assert cli("predict", EXPORT, "--text", "a", "--output", "third.csv").status == 0
    assert sorted(os.listdir()) == ["other.csv", "third.csv"]


def test_what_appears_at_the_output_during_a_run_is_kept_and_so_is_the_runs_result():
    with start("predict", EXPORT, "-", "--output", "out.csv", "--overwrite") as process:
        print("where is my parcel", file=process.stdin, flush=True)
        wait_until(lambda: any(Path().glob(".out*/scratch")))
        Path("out.csv").write_text("theirs")
        message = process.communicate()[1]
    assert process.returncode == 2
    assert "out-2.csv" in message
    assert Path("out.csv").read_text() == "theirs"
    assert "where is my parcel" in Path("out-2.csv").read_text()


def test_a_model_that_another_run_finished_meanwhile_is_not_replaced(trained):
    slower = OutputFolder("m", overwrite=True)
    shutil.copytree(trained(), "m")
    with pytest.raises(hf_agn.InputError, match="has just written m"), slower.claimed():
        pass
    assert os.listdir() == ["m"]


def test_replacing_an_output_keeps_its_permissions(cli, trained):
    shutil.copytree(trained(), "m")
    Path("out.csv").touch(0o600)
    for path in Path("m").iterdir():
        path.chmod(0o640)
    Path("m").chmod(0o750)

    assert cli("export", EXPORT, "--output", "m", "--overwrite").status == 0
    assert cli("predict", "m", "--text", "a", "--output", "out.csv", "--overwrite").status == 0

    assert (mode("m"), mode("out.csv")) == (0o750, 0o600)
    assert set(map(mode, Path("m").iterdir())) == {0o640}


@pytest.fixture(params=["a volume", "a bind mount on the same file system"])
def mount_point(request, monkeypatch):
    """A folder that the system refuses to rename, as it does a mount point."""
    folder = Path("volume").resolve()
    folder.mkdir()
    rename = os.rename
    ismount = os.path.ismount

    def guarded(source, target, **options):
        inside = [Path(path).resolve().is_relative_to(folder) for path in (source, target)]
        if inside[0] != inside[1]:
            raise OSError(errno.EBUSY if Path(source) == folder else errno.EXDEV, "mounted")
        rename(source, target, **options)

    monkeypatch.setattr(os, "rename", guarded)
    monkeypatch.setattr(replacing, "_exchange", lambda *_: False)
    if request.param == "a volume":
        (folder / "lost+found").mkdir()
        monkeypatch.setattr(os.path, "ismount", lambda path: path == folder or ismount(path))
    return folder


def test_a_mount_point_takes_a_model_and_then_its_replacement(cli, trained, mount_point):
    there_before = set(os.listdir(mount_point))

    assert cli(*TRAIN, "--output", mount_point).status == 0
    assert set(os.listdir(mount_point)) - there_before == set(os.listdir(trained()))
    assert cli("export", EXPORT, "--output", mount_point, "--overwrite").status == 0

    assert set(os.listdir(mount_point)) == {"README.md", *os.listdir(EXPORT), *there_before}
    assert hf_agn.load(mount_point).predict("a") == hf_agn.load(EXPORT).predict("a")
    assert os.listdir() == ["volume"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists the mapped files")
@pytest.mark.parametrize("flags", [[], ["--set=learning_rate=1e30"]], ids=["finished", "failed"])
def test_no_file_is_deleted_while_it_is_mapped(cli, monkeypatch, flags):
    rmtree = shutil.rmtree
    still_mapped = []

    def watched(folder, **options):
        lines = Path("/proc/self/maps").read_text().splitlines()
        still_mapped.extend(line for line in lines if f"{folder}/" in line)
        rmtree(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", watched)
    assert cli(*TRAIN, "--output", "m", *flags).status == (2 if flags else 0)
    assert still_mapped == []
