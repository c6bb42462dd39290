"""Exports in transformers.js, in Node and in a browser."""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tiny
from transformers import AutoTokenizer

import hf_agn

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(shutil.which("npm") is None, reason="Node and npm are not on the PATH"),
]

MAIL = "My card was charged twice\n\nKind regards,\nAnn\n\nOn 3 May 2026, Bo wrote:\n> parcel late?"
TEXTS = [
    *tiny.TEXTS[:4],
    MAIL,
    "my [SEP] card [PAD] </s>",
    "ΟΔΟΣ οδος Où est-ce 我的 🙂",
    "a  b\tc",
]
KINDS = ["encoder", "student", "several", "cleans"]
# It runs in both places, with `pipeline`, `names` and `texts` defined.
CLASSIFY = """
const found = {};
for (const name of names) {
  const classify = await pipeline("text-classification", name);
  const ids = texts.map((text) => classify.tokenizer.encode(text));
  found[name] = { ids, ranked: await classify(texts, { top_k: null }) };
}
"""


def build(folder):
    shutil.copy(Path(__file__).with_name("package.json"), folder)
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
    # Its matrices are large enough to be multiplied in 8 bits.
    encoder = tiny.save_encoder("bert", folder / "bert", hidden_size=64, intermediate_size=1024)
    tiny.word_pieces().save_pretrained(encoder)
    rows = [*tiny.ROWS, *({"text": f"ΟΔΟΣ {n}", "label": tiny.LABELS[0]} for n in "abcde")]
    several = [row | {"label": [row["label"], *["card"] * ("card" in row["text"])]} for row in rows]
    whole = {"max_tokens": 64, "max_counted_tokens": 64}
    runs = {
        "encoder": (rows, {"model": encoder}, tiny.ONE_FIT),
        "student": (rows, {"recipe": "student"}, {"word_vectors": encoder} | whole),
        "several": (several, {"model": "cnn"}, {}),
        "cleans": (rows, {"model": encoder, "clean": "quotes,signatures"}, tiny.ONE_FIT),
    }
    for name, (data, options, settings) in runs.items():
        hf_agn.train(data, folder / "saved" / name, settings=tiny.QUICK | settings, **options)
        is_8_bits = name in ("student", "cleans")
        hf_agn.export(folder / "saved" / name, folder / "models" / name, int8=is_8_bits)


@pytest.fixture(scope="module")
def project(shared):
    """A folder with transformers.js installed, and an export of each kind under `models`."""
    return shared("javascript", build)


def node(project, script):
    done = subprocess.run(
        ["node", "--input-type=module"], input=script, cwd=project, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def assert_as_in_python(project, found, int8_tolerance):
    assert len(found) == len(KINDS)
    for name, own in zip(KINDS, found.values(), strict=True):
        assert (
            own["ids"] == AutoTokenizer.from_pretrained(project / "saved" / name)(TEXTS).input_ids
        )
        predictor = hf_agn.load(project / "models" / name)
        by_label = [{entry["label"]: entry["score"] for entry in row} for row in own["ranked"]]
        scores = [[row[label] for label in predictor.task.labels] for row in by_label]
        tolerance = int8_tolerance if predictor.scorer.manifest.int8 else 1e-5
        tiny.assert_close(scores, predictor.scores(TEXTS), tolerance)


def test_node_gives_our_ids_and_scores(project):
    names = [f"./models/{name}" for name in KINDS]
    script = f"""import {{ pipeline }} from "@huggingface/transformers";
        const [names, texts] = {json.dumps([names, TEXTS])};
        {CLASSIFY} console.log(JSON.stringify(found));"""
    assert_as_in_python(project, node(project, script), 1e-4)
    card = (project / "models" / "cleans" / "README.md").read_text()
    assert "MatMulIntegerToFloat" in card


def test_a_browser_gives_our_ids_and_scores(project, browser):
    handler = partial(SimpleHTTPRequestHandler, directory=project)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/models/")
        found = page.evaluate(
            f"""async ([names, texts]) => {{
                const bundle = "/node_modules/@huggingface/transformers/dist/transformers.js";
                const {{ pipeline, env }} = await import(bundle);
                env.allowLocalModels = true;
                env.allowRemoteModels = false;
                env.backends.onnx.wasm.wasmPaths = "/node_modules/onnxruntime-web/dist/";
                {CLASSIFY} return found;
            }}""",
            [KINDS, TEXTS],
        )
        server.shutdown()
    assert_as_in_python(project, found, 0.01)


def test_the_guides_snippet_runs(project):
    guide = (tiny.ROOT / "docs" / "guides" / "where-it-runs.md").read_text()
    [script] = re.findall(r"```js\n(.*?)```", guide, re.DOTALL)
    [found] = node(project, script.replace("./served", "./models/encoder"))
    [expected] = hf_agn.load(project / "models" / "encoder").predict("My card was charged twice")
    assert found == pytest.approx({key: expected[key] for key in found}, abs=1e-5)
