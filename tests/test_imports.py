import ast
import sys

import pytest
import tiny

import hf_agn

PACKAGE = tiny.ROOT / "hf_agn"
# Each may import only from those after it.
LAYERS = [
    *("__main__", "cli", "estimator", "upgrading", "experiments", "reviewing", "training"),
    *("exporting", "hub", "routing", "evaluation", "server", "explaining", "inference"),
    *("statistics", "tokenization", "models", "data", "atomic", "utils", "options", "task"),
    *("results", "limits", "errors", "pickles"),
]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules_of(layer):
    return [*(PACKAGE / layer).rglob("*.py"), *PACKAGE.glob(f"{layer}.py")]


def test_every_part_of_the_package_has_its_layer():
    parts = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert parts == {"__init__", *LAYERS}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    ours = (name for path in modules_of(layer) for name in imported_by(path) if "hf_agn." in name)
    assert {name.split(".")[1] for name in ours} <= {"__version__", *LAYERS[LAYERS.index(layer) :]}


def test_of_inference_and_data_only_one_back_end_imports_torch():
    paths = [*modules_of("inference"), *modules_of("data"), *modules_of("task")]
    heavy = ("torch", "transformers", "hf_agn.models")
    users = [path.name for path in paths if any(n.startswith(heavy) for n in imported_by(path))]
    assert users == ["pytorch.py"]


def test_the_models_folder_stands_alone():
    roots = {
        name.split(".")[0] for path in PACKAGE.glob("models/*.py") for name in imported_by(path)
    }
    assert roots - sys.stdlib_module_names <= {
        "torch",
        "transformers",
        "safetensors",
        "huggingface_hub",
    }


def test_every_public_name_loads():
    assert [getattr(hf_agn, name).__name__ for name in hf_agn.__all__] == hf_agn.__all__


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["inspect", tiny.EXAMPLE]])
def test_light_commands_do_not_import_torch(python, arguments):
    program = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
        "from hf_agn.cli.main import main; main()"
    )
    assert python("-c", program, *arguments).endswith("\nFalse\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "no file or folder at missing.csv"),
        (["no-folder/rows.csv"], "no file or folder at no-folder"),
        ([tiny.EXAMPLE, "--test=missing.csv"], "no file or folder at missing.csv"),
        ([tiny.EXAMPLE, "--text-column=body"], 'no column named "body"'),
        ([tiny.EXAMPLE, "--label-column=queue"], 'no column named "queue"'),
    ],
)
def test_train_reports_a_wrong_file_or_column_without_importing_torch(python, arguments, message):
    program = (
        "import sys; from hf_agn.cli.main import run; sys.stderr = sys.stdout\n"
        "try: run()\n"
        "except SystemExit as ending: print(ending.code, 'torch' in sys.modules)"
    )
    printed = python("-c", program, "train", "--output=m", *arguments)
    assert message in printed
    assert printed.endswith("\n2 False\n")


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_agn, transformers",
        "import transformers, hf_agn",
        "from hf_agn.models.modeling_adasent import AdaSentModel; import transformers",
    ],
)
@pytest.mark.long
def test_the_auto_classes_know_the_models_whatever_the_order_of_imports(python, trained, imports):
    program = f"{imports}; print(type(transformers.AutoModel.from_pretrained({str(trained())!r})))"
    assert "hf_agn.models.modeling_agn.AGNModel" in python("-c", program)
