"""An export in environments of its own: the light installation, and Inference Endpoints'."""

import json
import subprocess
import sys

import bare
import pytest
import tiny

import hf_agn
from hf_agn.hub.endpoint import REQUIREMENTS

FORMATS = tiny.ROOT / "tests" / "formats"
# What huggingface-inference-toolkit 0.5.6 pins, apart from torch.
TOOLKIT = ["transformers==4.51.3", "huggingface_hub==0.30.2"]
# As `check_and_register_custom_pipeline_from_directory` in that toolkit loads a handler.
AS_THE_TOOLKIT = """
import importlib.util, json, sys
import transformers
assert transformers.is_torch_available() and importlib.util.find_spec("hf_agn") is None
found = []
for folder in sys.argv[2:]:
    spec = importlib.util.spec_from_file_location("handler.EndpointHandler", f"{folder}/handler.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    handler = module.EndpointHandler(folder)
    found.append([handler(body) for body in json.loads(sys.argv[1])])
print(json.dumps(found))
"""


class Environment:
    """A new virtual environment."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.python = folder / "bin" / "python"
        [self.site] = folder.glob("lib/*/site-packages")

    def pip(self, *arguments):
        command = [sys.executable, "-m", "pip", "--python", self.python, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def run(self, *arguments):
        done = subprocess.run([self.python, "-I", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return json.loads(done.stdout)


def test_the_handler_needs_nothing_that_the_light_installation_lacks():
    assert set(REQUIREMENTS) <= set(bare.serving_requirements())


@pytest.mark.long
def test_the_light_installation_builds_and_brings_the_command(student, tmp_path):
    """The other tests of it link its requirements, which is quicker than installing them."""
    environment = Environment(tmp_path / "venv")
    environment.pip("install", "--no-deps", "--no-compile", tiny.ROOT / "serving")
    linked = bare.environment(tmp_path / "site", *bare.serving_requirements())
    (environment.site / "linked.pth").write_text(linked["PYTHONPATH"])
    command = environment.python.with_name("hf-agn")
    found = environment.run(command, "predict", student / "export", "--text=my card", "--json")
    assert found == pytest.approx(hf_agn.load(student / "export").predict("my card")[0], abs=1e-4)


@pytest.mark.long
def test_a_pushed_export_serves_beside_the_toolkits_packages(hub, student, tmp_path):
    exports = [FORMATS / "export-v2" / "int8", FORMATS / "export-v3" / "cleans", student / "export"]
    repositories = [
        hub.repositories[hf_agn.push(e, f"acme/m{n}")["repo_id"]] for n, e in enumerate(exports)
    ]
    environment = Environment(tmp_path / "venv")
    environment.pip("install", "--no-compile", *TOOLKIT)
    before = set(environment.pip("freeze").split())
    environment.pip("install", "--no-compile", "-r", repositories[0] / "requirements.txt")
    assert before <= set(environment.pip("freeze").split())
    # The toolkit has torch too. Since the handler does not use it, the version here will do.
    linked = bare.environment(tmp_path / "torch", "torch")
    (environment.site / "torch.pth").write_text(linked["PYTHONPATH"])
    texts = ["my card was charged twice\n\nKind regards,\nAnn", "rain and fog"]
    as_strings = {"top_k": "2", "min_confidence": "0.999"}
    bodies = [
        {"inputs": texts[0], "parameters": None},
        {"inputs": [{"id": 7, "text": texts[1]}], "parameters": as_strings},
    ]

    found = environment.run("-c", AS_THE_TOOLKIT, json.dumps(bodies), *repositories)

    for export, [[whole], [two]] in zip(exports, found, strict=True):
        predictor = hf_agn.load(export)
        assert whole[0]["label"] == predictor.predict(texts[0])[0]["label"]
        assert {entry["label"] for entry in whole} == set(predictor.task.labels)
        [expected] = predictor.predict(texts[1], top_k=2, min_confidence=0.999)
        second = expected.pop("top")[1]
        assert two == [pytest.approx(entry, abs=1e-4) for entry in (expected | {"id": 7}, second)]
