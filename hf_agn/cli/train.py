"""`hf-agn train`: train a model, and print its metrics and how to use it."""

import json
from functools import partial

import hf_agn
from hf_agn.cli.early_checks import check_columns, check_paths
from hf_agn.cli.terminal import print_result, print_scores, print_table
from hf_agn.errors import listing
from hf_agn.options import TrainOptions, as_names
from hf_agn.results import InboxSummary, TrainResult
from hf_agn.task import shown
from hf_agn.utils.escaping import printable


def _print_inbox(inbox: InboxSummary) -> None:
    """Print each label's share of the unlabelled texts and its words, and what needs a look."""
    print(f"\nWhat the model makes of {inbox['texts']:,} unlabelled texts:\n")
    rows = (
        [shown(name), f"{found['share']:.1%}", ", ".join(found["words"])]
        for name, found in inbox["labels"].items()
    )
    print_table(["label", "share", "telling words"], rows, prose="telling words")
    print()
    if inbox["without_texts"]:
        print(printable(f"No text seems to have: {listing(inbox['without_texts'])}."))
    for first, second in inbox["confusable"]:
        print(printable(f'It cannot tell "{first}" from "{second}". Describe them, or merge them.'))


def _show(options: TrainOptions, result: TrainResult) -> None:
    """Print the new model's metrics, where it is saved, and Python that loads it."""
    if "inbox" in result:
        _print_inbox(result["inbox"])
    print_scores(result)
    if result["validation"] is None:
        unknown = "" if result["test"] else "its accuracy is not known, and "
        print(
            f"No labelled rows checked the model, so {unknown}its scores are not calibrated.\n"
            "`hf-agn review --labels ... --unlabelled ...` writes a sheet of texts to label."
        )
    if folds := result["training"].get("folds"):
        print(
            f"The validation figures are from {folds}-fold cross-validation. The saved model was "
            "trained on every row."
        )
    published = ""
    if hub := result.get("hub"):
        visibility = "private" if hub["private"] else "public"
        published = f", and is in the {visibility} repository {printable(hub['url'])}"
    print(f"\nThe model is saved{published}. To use it:\n")
    print("    import hf_agn; from transformers import pipeline")
    every_label = ", top_k=None" if "micro_f1" in (result["validation"] or {}) else ""
    pair = '{"text": "First", "text_pair": "Second"}'
    text = pair if options.text_pair_column else '"Your text here"'
    if options.feature_column:
        columns = [*filter(None, [options.text_pair_column]), *as_names(options.feature_column)]
        record = json.dumps(dict.fromkeys(["text", *columns], "..."))
        text = f"hf_agn.to_text({options.output!r}, {record})"
    print(f'    pipeline("text-classification", model={options.output!r}{every_label})({text})')


def run(options: TrainOptions, as_json: bool) -> None:
    """Train a classifier and save it."""
    check_paths(options)
    check_columns(options)
    print_result(hf_agn.train(**vars(options)), as_json, partial(_show, options))
