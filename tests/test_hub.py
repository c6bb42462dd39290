import json
from pathlib import Path

import loopback_hub
import pytest
import tiny
from datasets import ClassLabel, Dataset
from huggingface_hub import ModelCard

import hf_agn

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
    "no_data": failure(hf_agn.inspect, "acme/nothing"),
    "no_model": failure(hf_agn.load, "acme/nothing"),
    "no_encoder": failure(hf_agn.train, "acme/tickets", "n", model="acme/nothing"),
    "no_vectors": failure(hf_agn.train, "acme/tickets", "n", model="cnn"),
}))
"""


def test_datasets_encoders_and_models_come_from_a_hub_by_id(python, trained, encoder, tmp_path):
    data = tmp_path / "served"
    rows = Dataset.from_list(tiny.ROWS).cast_column("label", ClassLabel(names=tiny.LABELS))
    data.mkdir()
    rows.select(range(200)).to_parquet(data / "train.parquet")
    rows.select(range(200, 240)).to_parquet(data / "test.parquet")
    served = {"acme/tickets": data, "acme/encoder": Path(encoder("bert"))}

    with loopback_hub.serve(served | {"acme/classifier": trained()}, tmp_path / "home") as hub:
        found = json.loads(python("-c", PROGRAM, json.dumps(tiny.QUICK), **hub.variables))

    assert found["trained"]["test"]["rows"] == 40
    card = ModelCard.load(tmp_path / "m" / "README.md").data
    assert (card.base_model, card.datasets) == ("acme/encoder", ["acme/tickets"])
    assert list(found["trained"]["validation"]["per_label"]) == tiny.LABELS
    expected = hf_agn.load(trained()).predict("where is my parcel")[0]
    assert found["predicted"] == pytest.approx(expected)
    assert "no file or folder at acme/nothing" in found["no_data"]
    assert "no model at acme/nothing" in found["no_model"]
    assert "word_vectors=random" in found["no_encoder"]
    assert "word_vectors=random" in found["no_vectors"]
