"""`hf-agn train`."""

from typing import Annotated

import typer

from hf_agn import api
from hf_agn.cli import options
from hf_agn.cli.terminal import headline, print_json, print_label_metrics, printable
from hf_agn.training.team import is_leader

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
    output: Annotated[str, typer.Option(metavar="DIR", help="The folder to save the model in.")],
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
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="default, paper, or a YAML file of settings.")
    ] = "default",
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides every random choice.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most passes over the rows.")] = None,
    validation: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Rows that choose the epoch. By default, split off."),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="DATA", help="Rows to score the finished model on.")
    ] = None,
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
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with an interrupted run for this output.")
    ] = False,
    overwrite: options.Overwrite = False,
    push_to_hub: Annotated[
        str | None,
        typer.Option(PUSH, metavar="[REPO_ID]", help="Publish it, by default under DIR's name."),
    ] = None,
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
        settings=dict(options.parse_assignment(text, "--set") for text in assignments or ()),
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
        private=private,
    )
    if not is_leader():
        return
    if json:
        print_json(result)
        return
    scored = [split for split in ("validation", "test") if result[split] is not None]
    print(f"\nEach label on the {scored[-1]} rows:\n")
    print_label_metrics(result[scored[-1]])
    print()
    for split in scored:
        print(f"{split.capitalize()}: {headline(result[split])}")
    published = f", and published at {printable(result['hub']['url'])}" if "hub" in result else ""
    print(f"\nThe model is saved{published}. To use it:\n")
    print("    import hf_agn; from transformers import pipeline")
    every_label = ", top_k=None" if "micro_f1" in result["validation"] else ""
    text = '{"text": "First", "text_pair": "Second"}' if text_pair_column else '"Your text here"'
    print(f'    pipeline("text-classification", model={output!r}{every_label})({text})')
