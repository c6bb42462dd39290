"""Training in two real CPU processes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
import yaml
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file
from written import write_csv

import hf_agn

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.long]

# Runs several commands, since starting the processes takes longer than any of them.
PROGRAM = """
import hashlib, json, os, sys
import transformers.trainer
from hf_agn.utils import progress
from hf_agn.cli.main import run
progress.SECONDS_BETWEEN_LINES = 0

seen = {"statuses": [], "statistics": [], "validated": []}

class Watcher(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, model, **_):
        tensors = model.term_statistics.state_dict().values()
        content = b"".join(tensor.numpy().tobytes() for tensor in tensors)
        seen["statistics"].append(hashlib.sha256(content).hexdigest())

    def on_evaluate(self, args, state, control, metrics, **_):
        seen["validated"].append(metrics["eval_accuracy"])

    def on_step_begin(self, args, state, control, **_):
        if "--set=checkpoint_minutes=0" in command and state.global_step == 8:
            args.distributed_state.wait_for_everyone()
            raise KeyboardInterrupt

transformers.trainer.DEFAULT_CALLBACKS.append(Watcher)
for command in json.loads(sys.argv[1]):
    try:
        run(command)
    except SystemExit as ending:
        seen["statuses"].append(ending.code or 0)
with open(f"rank-{os.environ['RANK']}.json", "w") as file:
    json.dump(seen, file)
"""


def launch(*program):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
    ]
    command += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}", *program]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def train(output, *flags):
    header = ("text", "label")
    rows = [(row["text"], row["label"]) for row in tiny.ROWS]
    write_csv("train.csv", [header, *rows[:192]])  # Whole batches, so that no row is repeated.
    write_csv("validation.csv", [header, *rows[192:237]])
    call = ["train", "train.csv", "--validation=validation.csv", f"--output={output}", "--json"]
    has_model = any(flag.startswith("--model=") for flag in flags)
    quick = tiny.QUICK_FLAGS[1:] if has_model else tiny.QUICK_FLAGS
    return [*call, *quick, *flags]


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
def test_two_processes_share_the_folds_and_the_frozen_layers_output(cli):
    source = tiny.save_encoder("bert", "encoder", num_hidden_layers=2)
    settings = {"candidates": f"[{source}]", "multilingual_candidates": "[]"}
    settings |= {"trained_layers": 1, "cross_validate_below": 500, "dropout": 0, "optim": "sgd"}
    flags = [f"--set={key}={value}" for key, value in settings.items()] + ["--model=auto"]
    cli(*train("one", *flags)).json_lines()

    launch("-m", "hf_agn", *train("two", *flags))

    one, two = (hf_agn.load(name).scores(tiny.TEXTS) for name in ("one", "two"))
    tiny.assert_close(two, one, 0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
def test_two_processes_end_as_one_does_at_the_same_batch_size(cli):
    flags = [
        "--set=dropout=0",
        "--set=embedding_dropout=0",
        "--set=optim=sgd",
        "--set=learning_rate=0.3",
    ]
    [alone] = cli(*train("one", *flags)).json_lines()

    done = launch("-m", "hf_agn", *train("two", *flags))

    [shared] = map(json.loads, done.stdout.splitlines())
    assert (alone["training"]["processes"], shared["training"]["processes"]) == (1, 2)
    assert shared["validation"]["per_label"] == alone["validation"]["per_label"]
    assert done.stderr.count("Epoch 1 of 2") == 1
    one, two = (load_file(f"{name}/model.safetensors") for name in ("one", "two"))
    for name in one:
        tiny.assert_close(two[name], one[name], 0 if "statistics" in name else 2e-3)
    assert not [name for name in os.listdir() if name.startswith(".")]


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
def test_the_processes_share_their_statistics_their_mistakes_and_their_checkpoints():
    Path("program.py").write_text(PROGRAM)
    adasent = ["--model=adasent", "--set=activation_checkpointing=true"]
    commands = [
        train("whole", *adasent),
        train("whole"),
        train("diverged", "--set=learning_rate=1e30"),
        train("resumed", *adasent, "--set=checkpoint_minutes=0"),
        train("resumed", *adasent, "--resume"),
    ]

    done = launch("program.py", json.dumps(commands))

    leader, other = (json.loads(Path(f"rank-{rank}.json").read_text()) for rank in (0, 1))
    assert leader["statuses"] == [0, 2, 2, 130, 0]
    assert other == leader
    assert done.stderr.count("Counting terms: 100%") == 4  # Once in each run, by one process.
    rows_right = [45 * accuracy for accuracy in leader["validated"]]
    assert rows_right == pytest.approx([round(rows) for rows in rows_right])  # No row counts twice.
    assert (done.stderr.count("already exists"), done.stderr.count("diverged. Lower")) == (1, 1)
    whole, resumed = (load_file(f"{name}/model.safetensors") for name in ("whole", "resumed"))
    assert all(whole[name].equal(resumed[name]) for name in whole)


def test_the_shipped_config_is_one_that_accelerate_reads():
    path = tiny.ROOT / "recipes" / "accelerate_multi_gpu.yaml"
    config = load_config_from_file(str(path))
    assert config.distributed_type == "MULTI_GPU"
    assert config.num_processes == yaml.safe_load(path.read_text())["num_processes"] > 1


STOCK = """
import csv, sys
import datasets, hf_agn
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers import Trainer, TrainingArguments

model = AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
rows = list(csv.DictReader(open(sys.argv[2], encoding="utf-8")))
labels = [model.config.label2id[row["label"]] for row in rows]
train = datasets.Dataset.from_dict({**tokenizer([row["text"] for row in rows]), "label": labels})
arguments = TrainingArguments("tuned", max_steps=4, use_cpu=True, save_strategy="no")
trainer = Trainer(model, arguments, train_dataset=train, processing_class=tokenizer)
trainer.train()
assert arguments.world_size == 2
trainer.save_model()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
def test_the_stock_trainer_fine_tunes_a_saved_model_in_two_processes(trained):
    Path("program.py").write_text(STOCK)
    launch("program.py", str(trained()), str(tiny.EXAMPLE))
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (trained(), "tuned"))
    assert after["linear_path.weights"].equal(before["linear_path.weights"])
    assert not after["classifier.output.weight"].equal(before["classifier.output.weight"])
