"""Answers in the schema of Hugging Face's text classification task, which its clients expect."""

from collections.abc import Mapping
from typing import Any


def ranked_labels(prediction: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turn a prediction that has `top` into a list of labels with their scores, the best first.

    The first also gets the prediction's other keys, such as `unsure`, so that no policy is lost.
    """
    first, *others = prediction["top"]
    return [{key: value for key, value in prediction.items() if key != "top"} | first, *others]
