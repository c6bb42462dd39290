"""A user's own `torch.onnx.export` works too: on the counts, linear path and capped pyramid."""

import onnxruntime
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

import hf_agn
from hf_agn.exporting.hashed_rows import HashedRows


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask).logits


def test_an_exported_model_agrees_at_other_lengths_and_batch_sizes(tmp_path):
    model, tokenizer = tiny.build("adasent")
    hf_agn.fit_linear_path(model, tiny.tokenized(tokenizer))
    example = tokenizer(tiny.TEXTS[:3], padding=True, return_tensors="pt")
    shape = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    path = tmp_path / "model.onnx"
    arguments = example["input_ids"], example["attention_mask"]
    torch.onnx.export(Logits(model).eval(), arguments, path, dynamic_shapes=(shape, shape))

    session = onnxruntime.InferenceSession(path)

    for texts in (["refund"], ["where is", ""], tiny.TEXTS[5:12], tiny.AWKWARD_TEXTS):
        batch = tokenizer(texts, padding=True, return_tensors="np")
        logits = torch.tensor(session.run(None, dict(batch))[0])
        tiny.assert_close(logits.softmax(-1), tiny.scores(model, tokenizer, texts))


@given(st.sets(st.integers(1, 2**58)), st.integers(0, 300), st.integers(1, 2**30))
def test_the_hash_table_finds_its_keys_and_no_others(scattered, count, step):
    known = sorted(scattered | {2**57 + n * step for n in range(count)})
    asked = [0, *known, *(key + 1 for key in known)]
    places = {key: place for place, key in enumerate(known, 1)}
    found = HashedRows(torch.tensor(known, dtype=torch.long))(torch.tensor(asked))
    assert found.tolist() == [places.get(key, 0) for key in asked]
