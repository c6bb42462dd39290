import json
from pathlib import Path

import loopback_hub
import pytest
import tiny
from datasets import ClassLabel, Dataset
from huggingface_hub import ModelCard

import hf_agn

pytestmark = pytest.mark.long

PROGRAM = """
import json, sys
import datasets, hf_agn
datasets.config.USE_PARQUET_EXPORT = False  # It would ask a second server.
settings = json.loads(sys.argv[1])

def failure(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except hf_agn.InputError as error:
        return str(error)

print(json.dumps({
    "trained": hf_agn.train("acme/tickets", "m", model="acme/encoder", settings=settings),
    "predicted": hf_agn.load("acme/classifier").predict("where is my parcel")[0],
    "csv": hf_agn.inspect("acme/csv")["labels"],
    "no_data": failure(hf_agn.inspect, "acme/nothing"),
    "no_model": failure(hf_agn.load, "acme/nothing"),
    "no_encoder": failure(hf_agn.train, "acme/tickets", "n", model="acme/nothing"),
    "no_vectors": hf_agn.train(
        "acme/tickets", "n", model="cnn", settings=settings | {"word_vectors": "auto"}
    )["training"],
}))
"""


def test_datasets_encoders_and_models_come_from_a_hub_by_id(python, trained, encoder, tmp_path):
    data = tmp_path / "served"
    rows = Dataset.from_list(tiny.ROWS).cast_column("label", ClassLabel(names=tiny.LABELS))
    data.mkdir()
    rows.select(range(200)).to_parquet(data / "train.parquet")
    rows.select(range(200, 240)).to_parquet(data / "test.parquet")
    (tmp_path / "csv").mkdir()
    (tmp_path / "csv" / "train.csv").write_text("text,label\na,NA\nb,None\nc,01\n")
    served = {
        "acme/tickets": data,
        "acme/csv": tmp_path / "csv",
        "acme/encoder": Path(encoder("bert")),
    }

    with loopback_hub.serve(served | {"acme/classifier": trained()}, tmp_path / "home") as hub:
        found = json.loads(python("-c", PROGRAM, json.dumps(tiny.QUICK), **hub.variables))

    assert found["trained"]["test"]["rows"] == 40
    assert found["csv"] == {"NA": 1, "None": 1, "01": 1}
    card = ModelCard.load(tmp_path / "m" / "README.md").data
    assert (card.base_model, card.datasets) == ("acme/encoder", ["acme/tickets"])
    assert list(found["trained"]["validation"]["per_label"]) == tiny.LABELS
    expected = hf_agn.load(trained()).predict("where is my parcel")[0]
    assert found["predicted"] == pytest.approx(expected)
    assert "no file or folder at acme/nothing" in found["no_data"]
    assert "no model at acme/nothing" in found["no_model"]
    assert '"word_vectors": "random"' in found["no_encoder"]
    assert found["no_vectors"]["encoder"] is None
    assert found["no_vectors"]["candidates"] == []


REVISIONS = """
import json, sys, hf_agn
for name, revision in json.loads(sys.argv[1]):
    try:
        print(json.dumps(hf_agn.load(name, revision=revision).predict("refund")[0]))
    except hf_agn.InputError as error:
        print(json.dumps(str(error)))
"""


def test_a_revision_can_be_given_and_a_hubs_error_is_told_as_it_is(python, encoder, tmp_path):
    formats = tiny.ROOT / "tests" / "formats"
    newest, older = formats / "export-v1" / "cascade", formats / "v1" / "cnn"
    served = {"acme/m": newest, "acme/encoder": Path(encoder("bert"))}
    asked = [("acme/m", None), ("acme/m", "v1"), ("acme/m", "v9"), ("acme/encoder", None)]

    with loopback_hub.serve(served, tmp_path / "home") as hub:
        hub.tags["v1"] = older
        printed = python("-c", REVISIONS, json.dumps(asked), **hub.variables)
        hub.outage = "Down for repairs"
        printed += python("-c", REVISIONS, json.dumps([("acme/other", None)]), **hub.variables)

    main, tagged, missing, foreign, failed = map(json.loads, printed.splitlines())
    assert main == pytest.approx(hf_agn.load(newest).predict("refund")[0])
    assert tagged == pytest.approx(hf_agn.load(older).predict("refund")[0])
    assert 'no revision "v9"' in missing
    assert "not an hf-agn model" in foreign
    assert "Down for repairs" in failed
    assert "not an hf-agn model" not in failed
