import ast
import sys

import pytest
import tiny

import hf_agn

PACKAGE = tiny.ROOT / "hf_agn"
LAYERS = [
    *("cli", "experiments", "api", "hub", "training", "evaluation", "serving", "preparation"),
    *("models", "tables", "outputs"),
]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    above = tuple(f"hf_agn.{name}" for name in LAYERS[: LAYERS.index(layer)])
    paths = [*PACKAGE.glob(f"{layer}/*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert paths
    assert not [name for path in paths for name in imported_by(path) if name.startswith(above)]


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
    "imports",
    [
        "import hf_agn, transformers",
        "import transformers, hf_agn",
        "from hf_agn.models.modeling_adasent import AdaSentModel; import transformers",
    ],
)
def test_the_auto_classes_know_the_models_whatever_the_order_of_imports(python, trained, imports):
    program = f"{imports}; print(type(transformers.AutoModel.from_pretrained({str(trained())!r})))"
    assert "hf_agn.models.modeling_agn.AGNModel" in python("-c", program)
