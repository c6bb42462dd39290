"""An 8-bit encoder's speed, and how far its batch moves a text's scores. It prints Markdown.

The rival is onnxruntime's own quantiser, which takes one scale for a batch's activations.
"""

import argparse
import math
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from public_sets import read, shuffled

import hf_agn
from hf_agn.exporting.quantising import SMALLEST_MATRIX
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.inference.manifest import GRAPH, Manifest
from hf_agn.utils.escaping import markdown_table

SETS = ("banking77", "sst2", "ag_news_small")
TEXTS, REPEATS = 400, 3
RIVAL = "8 bits, a scale for each batch"


def quantise_by_batch(source: Path, target: Path) -> None:
    shutil.copytree(source, target)
    manifest, model = Manifest.read(target), onnx.load(target / GRAPH)
    large = {w.name for w in model.graph.initializer if math.prod(w.dims) >= SMALLEST_MATRIX}
    from_onnx_extra("onnxruntime.quantization").quantize_dynamic(
        model,
        target / GRAPH,
        op_types_to_quantize=["MatMul"],
        nodes_to_quantize=[node.name for node in model.graph.node if large & set(node.input)],
        per_channel=True,
        reduce_range=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    manifest.save(target)


def compare(data: Path, exports: dict[str, Path]) -> list[list[str]]:
    texts = [text for text, _ in shuffled(read(data, "test"), seed=0)[:TEXTS]]
    predictors = {name: hf_agn.load(folder) for name, folder in exports.items()}
    together = {name: predictor.scores(texts) for name, predictor in predictors.items()}
    seconds = {name: [] for name in exports}
    for _ in range(REPEATS):
        for name, predictor in predictors.items():
            clock = time.perf_counter()
            predictor.scores(texts)
            seconds[name].append(time.perf_counter() - clock)
    lines = []
    for name, predictor in predictors.items():
        alone = np.concatenate([predictor.scores([text]) for text in texts])
        speed = statistics.median(seconds[RIVAL]) / statistics.median(seconds[name])
        moved = abs(alone - together[name]).max()
        changed = (alone.argmax(1) != together[name].argmax(1)).sum()
        error = abs(together[name] - together["float"]).max(1).mean()
        lines.append(
            [data.name, name, f"{speed:.2f}", f"{moved:.1g}", str(changed), f"{error:.3f}"]
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("model", type=Path, help="a saved encoder, such as the demo's")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours = "8 bits, a scale for each token"
        exports = {name: Path(scratch, str(n)) for n, name in enumerate(["float", RIVAL, ours])}
        hf_agn.export(arguments.model, exports["float"])
        hf_agn.export(arguments.model, exports[ours], int8=True)
        quantise_by_batch(exports["float"], exports[RIVAL])
        lines = [line for name in SETS for line in compare(arguments.data / name, exports)]
    headings = ["texts", "export", "speed", "the batch moves a score by", "answers that it changes"]
    print(f"# 8-bit encoders\n\n{TEXTS} test texts of each set. The rival's speed is 1.\n")
    print(markdown_table([*headings, "mean distance from float"], lines))


if __name__ == "__main__":
    main()
