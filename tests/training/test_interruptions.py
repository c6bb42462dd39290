"""Nothing is lost to Ctrl-C, `kill -9` or a full disk, and `--resume` ends as if unbroken."""

import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest
import tiny
from child import contents, start, wait_until
from written import write_csv

import hf_agn
from hf_agn.atomic import replacing

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TRAIN = ["train", tiny.EXAMPLE, "--output", "m", "--overwrite", *tiny.QUICK_FLAGS]
STEPS_IN_AN_EPOCH = 7
# A real `kill -9`, sent by the process itself so that it lands at an exact moment.
KILLED_AT = """
import os, pkgutil, signal, sys
from hf_agn.cli.main import main

owner, name, calls, when = sys.argv[1:5]
owner, calls = pkgutil.resolve_name(owner), iter(range(int(calls) - 1, -1, -1))
original = getattr(owner, name)

def fatal(*arguments, **options):
    last = next(calls) == 0
    result = None if last and when == "before" else original(*arguments, **options)
    if last:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(owner, name, fatal)
del sys.argv[1:5]
main()
"""
MOMENTS = {
    "in the second epoch": (
        "transformers:Trainer",
        "training_step",
        STEPS_IN_AN_EPOCH + 3,
        "after",
    ),
    "half-way through a checkpoint": ("transformers:Trainer", "_save", 2, "after"),
    "half-way through the model": ("yaml", "safe_dump", 1, "before"),
    "just before the swap": ("hf_agn.atomic.replacing", "_exchange", 1, "before"),
    "just after the swap": ("hf_agn.atomic.replacing", "_exchange", 1, "after"),
}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.long
def test_after_kill_9_the_folder_is_one_whole_model_and_resume_finishes(cli, trained, moment):
    shutil.copytree(trained("lstm"), "m")
    with start(*MOMENTS[moment], *TRAIN, program=("-c", KILLED_AT)) as process:
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    is_new = contents("m") == contents(trained("cnn"))
    assert is_new or contents("m") == contents(trained("lstm"))
    assert moment == "just after the swap" or not is_new

    outcome = cli(*TRAIN, "--resume")

    assert "Resuming after step" in outcome.err
    assert contents("m") == contents(trained("cnn"))
    assert os.listdir() == ["m"]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.long
def test_an_interrupted_run_keeps_the_old_model_and_its_own_checkpoint(cli, trained, interruption):
    shutil.copytree(trained(), "m")
    with start(*TRAIN, "--epochs", 9999, "--set", "patience=9999") as process:
        wait_until(Path(".m.unfinished/progress.json").exists)
        assert "Another run is writing m" in cli(*TRAIN).err
        process.send_signal(interruption)
        rest = process.stderr.read()
    assert process.returncode == 128 + interruption
    assert "Traceback" not in rest
    assert "--resume" in rest
    assert contents("m") == contents(trained())
    assert not Path(".m.unfinished/scratch").exists()


@pytest.fixture
def interrupt_after(on_training):
    """Press Ctrl-C once, when the step after the given one begins."""

    def arrange(step, **more_events):
        pending = {step}

        def interrupt(state, **_):
            if state.global_step in pending:
                pending.clear()
                raise KeyboardInterrupt

        on_training(on_step_begin=interrupt, **more_events)

    return arrange


@pytest.mark.parametrize("name", ["cnn", "adasent", "bert"])
@pytest.mark.parametrize("step", [3, STEPS_IN_AN_EPOCH, STEPS_IN_AN_EPOCH + 6])
def test_a_run_resumed_at_any_step_gives_the_same_weights(
    cli, trained, encoder, interrupt_after, name, step
):
    expected = (trained(name) / "model.safetensors").read_bytes()
    call = [*(word for word in TRAIN if word != "--model=cnn"), "--model", encoder(name) or name]
    interrupt_after(step)
    assert cli(*call, "--set", "checkpoint_minutes=0").status == 130
    assert f"Resuming after step {step}." in cli(*call, "--resume").err
    assert Path("m/model.safetensors").read_bytes() == expected


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_command_that_is_repeated_without_resume_goes_on(cli, trained, interrupt_after, flags):
    call = ["train", tiny.EXAMPLE, "--output", "m", *tiny.QUICK_FLAGS, *flags]
    interrupt_after(STEPS_IN_AN_EPOCH)
    assert cli(*call).status == 130
    assert f"Resuming after step {STEPS_IN_AN_EPOCH}." in cli(*call).err
    assert contents("m") == contents(trained())


def test_another_run_takes_an_unfinished_ones_place_only_when_asked(cli, encoder, interrupt_after):
    shutil.copytree(encoder("bert"), "encoder")
    call = ["train", tiny.EXAMPLE, "--output", "m", *tiny.QUICK_FLAGS[1:], "--model", "encoder"]
    call.append("--set=cross_validate_below=0")
    interrupt_after(STEPS_IN_AN_EPOCH)
    cli(*call)
    shutil.copytree(encoder("roberta"), "encoder", dirs_exist_ok=True)

    assert "These differ: the encoder" in cli(*call).err
    assert Path(".m.unfinished/progress.json").exists()
    assert cli(*call, "--overwrite").status == 0


def test_resume_keeps_count_of_the_epochs_without_a_better_one(cli, interrupt_after):
    scripted = iter([0.6, 0.5, 0.4, 0.9])

    def validate(metrics, **_):
        metrics["eval_selection_metric"] = next(scripted)

    call = [*TRAIN, "--epochs", 9, "--set", "patience=2", "--resume", "--json"]
    interrupt_after(2 * STEPS_IN_AN_EPOCH, on_evaluate=validate)
    assert "starts afresh" in cli(*call).err
    training = json.loads(cli(*call).out)["training"]
    assert (training["epochs"], training["best_epoch"]) == (3, 2)  # 0.5 is within two rows of 0.6.


def test_resume_refuses_other_data_or_settings_and_keeps_the_checkpoint(cli, interrupt_after):
    rows = [["text", "label"], *([row["text"], row["label"]] for row in tiny.ROWS)]
    call = ["train", write_csv("rows.csv", rows), *TRAIN[2:], "--resume"]
    interrupt_after(STEPS_IN_AN_EPOCH)
    cli(*call)

    assert "These differ: seed, epsilon" in cli(*call, "--seed", 1, "--set", "epsilon=0.3").err
    write_csv("rows.csv", [*rows[:-1], ["another text", rows[-1][1]]])
    changed = cli(*call)
    assert changed.status == 2
    assert "the training rows" in changed.err

    write_csv("rows.csv", rows)
    assert "Resuming" in cli(*call).err


def full_after(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("size", [2_000, 400_000])
@pytest.mark.long
def test_a_full_disk_gives_a_message_and_keeps_the_old_model(trained, size):
    shutil.copytree(trained(), "m")
    with start(*TRAIN, "--set", "embedding_size=300", prepare=full_after(size)) as process:
        message = process.communicate()[1]
    assert process.returncode == 1
    assert re.search("error: .*(File too large|the disk may be full)", message)
    assert "Traceback" not in message
    assert os.listdir() == ["m"]
    assert contents("m") == contents(trained())


@pytest.mark.long
def test_a_full_disk_or_a_kill_keeps_the_old_output_file(trained):
    Path("out.csv").write_text("old")
    call = ["predict", trained(), "--output", "out.csv", "--overwrite"]
    with start(*call, tiny.EXAMPLE, prepare=full_after(2000)) as process:
        assert "File too large" in process.communicate()[1]
    assert os.listdir() == ["out.csv"]

    with start(*call, "-") as process:
        print(*tiny.TEXTS * 5, sep="\n", file=process.stdin, flush=True)
        wait_until(lambda: any(path.stat().st_size for path in Path().glob(".out*/*/out.csv")))
        process.kill()
    assert Path("out.csv").read_text() == "old"


def test_a_folder_is_replaced_where_the_system_cannot_swap_two(trained, monkeypatch):
    shutil.copytree(trained("lstm"), "m")
    monkeypatch.setattr(replacing, "_exchange", lambda *_: False)
    hf_agn.train(tiny.EXAMPLE, "m", model="cnn", settings=tiny.QUICK, overwrite=True)
    assert contents("m") == contents(trained())
    assert os.listdir() == ["m"]
