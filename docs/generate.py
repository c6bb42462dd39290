"""Write the reference pages. Run this after changing a public docstring or a setting."""

import dataclasses
import inspect
import json
import re
import textwrap
from pathlib import Path

import hf_agn
from hf_agn import results
from hf_agn.explaining.predictor import ExplainingPredictor
from hf_agn.models.configuration_base import BaseConfig
from hf_agn.models.setting import default_of, rules_of
from hf_agn.training.config.recipe import GROUPS, load_recipe
from hf_agn.training.config.unused_settings import ONLY_FOR

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by docs/generate.py. Change the code, and run that. -->"
SETTINGS_INTRODUCTION = """\
Change one with `--set KEY=VALUE` or in [a recipe](../guides/recipes.md). The defaults are those of
the `default` recipe. [Its file](../../hf_agn/training/config/recipes/default.yaml) has more for
`transformer`, `adasent` and `grconv`. The model's settings are also fields of its config, and
keywords of `from_backbone`."""
METHODS = {
    "load": [ExplainingPredictor.predict, ExplainingPredictor.explain],
    "TextClassifier": [
        getattr(hf_agn.TextClassifier, name)
        for name in ("predict", "predict_proba", "save_pretrained")
    ],
    "AGNForSequenceClassification": [hf_agn.AGNForSequenceClassification.from_backbone],
    "AdaSentForSequenceClassification": [hf_agn.AdaSentForSequenceClassification.from_backbone],
}


def shown(value) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def settings_table(fields) -> str:
    lines = ["| setting | default | meaning |", "|---|---|---|"]
    usual = [load_recipe("default", {"model": model}).settings() for model in ("cnn", "encoder")]
    for field in fields:
        rules = rules_of(field)
        small, encoder = (values.get(field.name, default_of(field)) for values in usual)
        default = shown(default_of(field) if field.name == "model" else small)
        if encoder != small and field.name != "model":
            default += f"; for an encoder {shown(encoder)}"
        meaning = [rules.meaning]
        if rules.choices:
            meaning.append(f"Choose from {', '.join(map(shown, rules.choices))}.")
        if rules.only_for:
            meaning.append(f"Only for {ONLY_FOR[rules.only_for]}.")
        if field.name in BaseConfig.tunable_fields() and small != default_of(field):
            meaning.append(f"In `from_backbone` its default is {shown(default_of(field))}.")
        lines.append(f"| `{field.name}` | {default} | {' '.join(meaning)} |")
    return "\n".join(lines)


def settings_page() -> str:
    shared = BaseConfig.tunable_fields()
    sections = {group.__doc__: dataclasses.fields(group) for group in GROUPS.values()}
    sections["The model"] = shared.values()
    for name, config in {"AGN": hf_agn.AGNConfig, "AdaSent": hf_agn.AdaSentConfig}.items():
        own = config.tunable_fields()
        sections[f"The model: {name} only"] = [own[key] for key in own if key not in shared]
    parts = [
        f"# Settings\n\n{NOTICE}",
        SETTINGS_INTRODUCTION,
    ]
    for heading, fields in sections.items():
        parts += [
            f"## {heading}",
            settings_table(f for f in fields if not rules_of(f).paper_switch),
        ]
    switches = (f for fields in sections.values() for f in fields if rules_of(f).paper_switch)
    parts += [
        "## The papers' switches",
        "These choose between [the papers' designs and ours](../methods/agn.md).\n"
        "You need them only to repeat or study the papers.",
        settings_table(switches),
    ]
    return "\n\n".join(parts) + "\n"


def call_of(function) -> str:
    words = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if parameter.kind is parameter.VAR_KEYWORD:
            words.append(f"**{name}")
        elif name != "self":
            words.append(
                name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
            )
    call = f"{function.__name__}({', '.join(words)})"
    return textwrap.fill(call, 100, subsequent_indent="    ")


def entry(heading: str, thing) -> str:
    text, _, example = inspect.getdoc(thing).partition("Example:\n")
    text, _, returned = text.partition("Returns:\n")
    text, _, arguments = text.partition("Args:\n")
    parts = [heading]
    if inspect.isroutine(thing):
        parts.append(f"```python\n{call_of(thing)}\n```")
    parts.append(text.strip())
    listed = re.sub(r"\n +", " ", textwrap.dedent(arguments).strip())
    parts.append(re.sub(r"(?m)^([*\w]+):", r"- `\1`:", listed))
    parts.append(returned and f"Returns: {' '.join(returned.split())}")
    code = re.sub(r"(?m)^(>>>|\.\.\.) ?", "", textwrap.dedent(example).strip())
    parts.append(f"```python\n{code}\n```" if code else "")
    return "\n\n".join(filter(None, parts))


def api_page() -> str:
    parts = [
        f"# Python API\n\n{NOTICE}",
        "Each name is an attribute of `hf_agn`. [The guide](../guides/python.md) introduces them.",
    ]
    for name in sorted(hf_agn.__all__, key=lambda name: (name[0].isupper(), name)):
        parts.append(entry(f"## {name}", getattr(hf_agn, name)))
        parts += [entry(f"### {method.__name__}", method) for method in METHODS.get(name, ())]
    types = inspect.getsource(results)
    parts += [
        "## Results",
        "The functions return plain dicts, which the commands print with `--json`.\n"
        "Rates are fractions of 1. The types are in `hf_agn.results`:",
        f"```python\n{types[types.index('class ') :]}```",
    ]
    return "\n\n".join(parts) + "\n"


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        (FOLDER / file_name).write_text(page(), encoding="utf-8")
