"""`hf-agn predict`: print a prediction for each text, or write them to a file."""

import json
import sys

from hf_agn.cli.terminal import report
from hf_agn.inference.predict_file import FilePrediction, write_predictions
from hf_agn.options import PredictOptions
from hf_agn.results import Prediction
from hf_agn.task import shown
from hf_agn.utils.escaping import printable


def _as_line(prediction: Prediction) -> str:
    """Return tab-separated labels and scores, then any "unsure", parent, mean level and flags."""
    if "label_scores" in prediction:
        scored = sorted(prediction["label_scores"].items(), key=lambda item: -item[1])
    elif "top" in prediction:
        scored = [(entry["label"], entry["score"]) for entry in prediction["top"]]
    elif "label" in prediction:
        scored = [(prediction["label"], prediction["score"])]
    else:
        scored = list(zip(prediction["labels"], prediction["scores"], strict=True))
    cells = [f"{printable(shown(label))}\t{score:.4f}" for label, score in scored]
    if prediction.get("unsure"):
        cells += ["unsure", *map(printable, filter(None, [prediction.get("parent")]))]
    if "expected" in prediction:
        cells.append(f"expected {prediction['expected']:.2f}")
    cells += [f"flagged {printable(shown(label))}" for label in prediction.get("flagged", ())]
    return "\t".join(cells)


def run(options: PredictOptions, as_json: bool) -> None:
    """Classify texts: one result for each row, in order."""
    if options.output is not None:
        write_predictions(options, options.output, with_input=not as_json)
        report(f"Wrote {options.output}.")
        return
    for chunk in FilePrediction(options).chunks():
        for _, prediction in chunk:
            print(json.dumps(prediction) if as_json else _as_line(prediction))
        sys.stdout.flush()
