"""`hf-agn train`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import print_json, print_scores, printable
from hf_agn.training.distributed import is_leader

PUSH = "--push-to-hub"


def with_repository_named(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare flag gets an empty one."""
    if arguments[:1] != ["train"]:
        return arguments
    return [
        f"{PUSH}=" if word == PUSH and following.startswith("-") else word
        for word, following in zip(arguments, [*arguments[1:], "-"], strict=True)
    ]


def train(
    data: options.Data,
    output: options.Output,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="cnn, lstm, transformer, adasent, or an encoder's id or folder.",
        ),
    ] = None,
    fusion: Annotated[
        str | None, typer.Option(metavar="NAME", help="agn, self-attention or none.")
    ] = None,
    recipe: options.Recipe = "default",
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    epochs: options.Epochs = None,
    validation: options.Validation = None,
    test: options.Test = None,
    extra_counts: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Rows with the same labels, counted but not trained on."),
    ] = None,
    text_column: options.TextColumn = None,
    text_pair_column: options.TextPairColumn = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    multi_label: options.MultiLabel = False,
    keep_label_spellings: options.KeepLabelSpellings = False,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    push_to_hub: Annotated[
        str | None,
        typer.Option(PUSH, metavar="[REPO_ID]", help="Upload it, by default under DIR's name."),
    ] = None,
    public: options.Public = False,
    private: options.Private = False,
    json: options.Json = False,
) -> None:
    """Train a classifier and save it."""
    result = api.train(
        data,
        output,
        model=model,
        fusion=fusion,
        recipe=recipe,
        settings=options.parse_settings(assignments),
        seed=seed,
        epochs=epochs,
        validation=validation,
        test=test,
        extra_counts=extra_counts,
        text_column=text_column,
        text_pair_column=text_pair_column,
        label_column=label_column,
        group_column=group_column,
        multi_label=multi_label,
        keep_label_spellings=keep_label_spellings,
        resume=resume,
        overwrite=overwrite,
        push_to_hub=push_to_hub or push_to_hub is not None,
        public=public,
        private=private,
    )
    if not is_leader():
        return
    if json:
        print_json(result)
        return
    print_scores(result)
    published = ""
    if hub := result.get("hub"):
        visibility = "private" if hub["private"] else "public"
        published = f", and is in the {visibility} repository {printable(hub['url'])}"
    print(f"\nThe model is saved{published}. To use it:\n")
    print("    import hf_agn; from transformers import pipeline")
    every_label = ", top_k=None" if "micro_f1" in result["validation"] else ""
    text = '{"text": "First", "text_pair": "Second"}' if text_pair_column else '"Your text here"'
    print(f'    pipeline("text-classification", model={output!r}{every_label})({text})')
