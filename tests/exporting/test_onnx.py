"""A user's own `torch.onnx.export` works too: on the counts, linear path and capped pyramid."""

import onnxruntime
import tiny
import torch

import hf_agn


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
