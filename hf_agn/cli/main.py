"""The entry point, and the one place where an error becomes a message and an exit status."""

import atexit
import gc
import importlib
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from hf_agn import __version__
from hf_agn.cli.commands import StrictCommand, as_command
from hf_agn.cli.terminal import Reporter, report
from hf_agn.errors import InputError
from hf_agn.options import NO_VALUE
from hf_agn.training.loop.processes import is_main_process

# Each is a module here, with a function `run`.
COMMANDS = [
    "inspect",
    "train",
    "predict",
    "evaluate",
    "threshold",
    "explain",
    "drift",
    "review",
    "update",
    "compare",
    "distill",
    "export",
    "serve",
    "push",
    "upgrade",
    "experiment",
]
PUSH = "--push-to-hub"


def _with_push_value(arguments: list[str]) -> list[str]:
    """Return the arguments with a bare `--push-to-hub` rewritten as `--push-to-hub=`.

    Typer has no option whose value may be left out, so the flag gets an empty one.
    """
    if arguments[:1] != ["train"]:
        return arguments
    return [
        f"{PUSH}=" if word == PUSH and following.startswith("-") else word
        for word, following in zip(arguments, [*arguments[1:], "-"], strict=True)
    ]


def _show_version(asked: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if asked:
        print(f"hf-agn {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            metavar=NO_VALUE,
            callback=_show_version,
            is_eager=True,
            help="Show the version.",
        ),
    ] = False,
) -> None:
    """Turn a file of labelled texts into an ordinary transformers classifier."""


def _application(arguments: list[str]) -> typer.Typer:
    """Build the typer app. If `arguments` name a command, import only that one, to start sooner."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode="rich",
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_overview)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = importlib.import_module(f"hf_agn.cli.{name}")
        app.command(name, cls=StrictCommand)(as_command(module.run))
    return app


def run(arguments: list[str] | None = None) -> None:
    """Run a command with its log on standard error, and end in `SystemExit`.

    The exit status is 2 after an `InputError`, and 1 after an `OSError`.

    Args:
        arguments: The words after `hf-agn`. By default, those of this process.
    """
    logger = logging.getLogger("hf_agn")
    reporter = Reporter()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(reporter)
    try:
        arguments = _with_push_value(sys.argv[1:] if arguments is None else arguments)
        _application(arguments)(arguments, prog_name="hf-agn")
    except InputError as error:
        if is_main_process():  # Under a launcher, every process learns of the mistake.
            report(f"error: {error.for_terminal}")
        sys.exit(2)
    except OSError as error:  # A full disk, for instance: no mistake in the call, and no bug.
        report(f"error: {error}")
        sys.exit(1)
    finally:
        logger.removeHandler(reporter)
        logger.setLevel(level)


def main() -> None:
    """Set up signals, standard output and garbage collection, then run the command line."""
    # SIGTERM should clear the scratch folder away, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be in a script that it lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and rows make many objects and few cycles, so looking for those takes seconds in vain.
    # The threshold was set by hand. A server keeps Python's own: its refused requests do leave
    # cycles, which may be large.
    if sys.argv[1:2] != ["serve"]:
        gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    run()
