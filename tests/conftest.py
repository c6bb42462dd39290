import gc
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import loopback_hub
import pytest
import tiny
import torch
import transformers.trainer
from filelock import FileLock
from huggingface_hub import constants
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import hf_agn
from hf_agn.cli.main import run
from hf_agn.training.update import rehearsal

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")
# The models are tiny and the tests run in several processes, so threads would only contend.
torch.set_num_threads(1)


def pytest_collection_finish():
    """Training ends in a garbage collection, which need not go through every library each time."""
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def freeze_survivors():
    """Spare later collections the libraries that a file's tests have imported, too."""
    yield
    gc.collect()
    gc.freeze()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `hf-agn` in this process."""

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            run([str(argument) for argument in arguments])
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def python(tmp_path):
    """Run a new interpreter in an empty folder, and return what it printed."""

    def call(*arguments, **variables):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:] or done.stdout[-3000:]
        return done.stdout

    return call


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Return a folder that `build` has filled, once for all the workers. No test may change it."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def folder(name, build):
        path, done = root / f"shared-{name}", root / f"shared-{name}.done"
        with FileLock(root / f"shared-{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                build(path)
                done.touch()
        return path

    return folder


@pytest.fixture(scope="session")
def encoder(shared):
    """The folder of a tiny encoder of the given kind; `None` for a model that needs none."""

    def folder(kind):
        if kind not in tiny.ENCODERS:
            return None
        return str(shared(kind, lambda path: tiny.save_encoder(kind, path)))

    return folder


@pytest.fixture(scope="session")
def trained(shared, encoder):
    """The folder of a tiny model that `hf_agn.train` made. Only BERT's is cross-validated."""

    def folder(name="cnn"):
        def build(path):
            settings = tiny.QUICK | (tiny.ONE_FIT if encoder(name) and name != "bert" else {})
            hf_agn.train(tiny.EXAMPLE, path / name, model=encoder(name) or name, settings=settings)

        return shared(f"trained-{name}", build) / name

    return folder


def build_router(folder):
    words = [*tiny.COMMON_WORDS, *itertools.chain(*tiny.TOPICS.values())]
    vectors = torch.randn(len(words), 16, generator=torch.Generator().manual_seed(0)).tolist()
    lines = (" ".join(map(str, [word, *row])) for word, row in zip(words, vectors, strict=True))
    (folder / "vectors.txt").write_text("\n".join(lines))
    # Words enter a vocabulary only from the rows, so a few rows have the other topics' words.
    strays = tiny.made_up(60, 9, ("returns",))
    rows = tiny.made_up(1500, 0, noise=0.3)
    for row, stray in zip(rows, strays, strict=False):
        row["text"] += " " + next(w for w in stray["text"].split() if w in tiny.TOPICS["returns"])
    settings = tiny.QUICK | {"word_vectors": str(folder / "vectors.txt"), "epochs": 3}
    validation = tiny.dataset(tiny.made_up(400, 1, noise=0.3))
    hf_agn.train(
        tiny.dataset(rows), folder / "model", model="cnn", validation=validation, settings=settings
    )


@pytest.fixture(scope="session")
def router(shared):
    """The folder of a model of `tiny.made_up` rows, whose vocabulary has every topic's words."""
    return shared("router", build_router) / "model"


def build_student(folder):
    vectors = tiny.save_encoder("bert", folder / "vectors")
    tiny.word_pieces().save_pretrained(vectors)
    settings = tiny.QUICK | {"word_vectors": vectors, "max_tokens": 64, "max_counted_tokens": 64}
    hf_agn.train(tiny.EXAMPLE, folder / "saved", recipe="student", settings=settings)
    hf_agn.export(folder / "saved", folder / "export", int8=True)


@pytest.fixture(scope="session")
def student(shared):
    """A folder with a tiny student on a tokenizer like BERT's: `saved`, and its int8 `export`."""
    return shared("student", build_student)


@pytest.fixture
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a file, and check that it stands alone and fits the window."""

    def open_page(path):
        page, requests = browser.new_page(viewport={"width": 1200, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200
        return page

    return open_page


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hub on loopback, which this process's clients talk to."""
    with loopback_hub.serve({}, tmp_path / "home") as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.variables["HF_ENDPOINT"])
        files = server.variables["HF_ENDPOINT"] + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "home" / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", loopback_hub.TOKEN)
        monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
        yield server


@pytest.fixture
def on_training(monkeypatch):
    """Give every `Trainer` from now on a callback with these methods, such as `on_step_end`.

    Each is called with the `state`, and with the `Trainer`'s keywords such as `model`.
    """
    usual = transformers.trainer.DEFAULT_CALLBACKS

    def watch(**events):
        methods = {
            event: lambda self, args, state, control, call=call, **rest: (
                call(state=state, **rest) and None
            )
            for event, call in events.items()
        }
        callback = type("Watcher", (transformers.TrainerCallback,), methods)
        monkeypatch.setattr(transformers.trainer, "DEFAULT_CALLBACKS", [callback, *usual])

    return watch


@pytest.fixture
def short_rehearsal(monkeypatch):
    """Make updates draw fewer rows, for a test that is not about how little they forget."""
    monkeypatch.setattr(rehearsal, "MOST_ROWS", 500)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def benchmark_data():
    folder = tiny.ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public benchmark sets are not in ../shared/data")
    return folder
