"""The entry point. Bad input exits with 2 and a message, never with a traceback."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.process import prepare_process, show_error
from audit_engine.base.saving import SaveError, UnsavedResult
from audit_engine.cli.audit import audit
from audit_engine.cli.cache import cache
from audit_engine.cli.closed import export_edits, import_scores
from audit_engine.cli.compare import compare
from audit_engine.cli.demo import demo
from audit_engine.cli.launcher import launcher
from audit_engine.cli.pack import pack, unpack
from audit_engine.cli.repair import fix_data, repair
from audit_engine.cli.repeat import repeat
from audit_engine.cli.report import report
from audit_engine.cli.self_test import self_test
from audit_engine.cli.suggest import suggest
from audit_engine.cli.window import window
from audit_engine.version import VERSION

_COMMANDS: dict[str, Callable[..., None]] = {
    "window": window,
    "demo": demo,
    "audit": audit,
    "compare": compare,
    "repair": repair,
    "fix-data": fix_data,
    "report": report,
    "cache": cache,
    "launcher": launcher,
    "repeat": repeat,
    "pack": pack,
    "unpack": unpack,
    "suggest": suggest,
    "export-edits": export_edits,
    "import-scores": import_scores,
    "self-test": self_test,
}

# A crash must not print local variables, which can hold patient data.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"CueCheck {VERSION}")
        raise typer.Exit


@app.callback()
def _cuecheck(
    _version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Find out whether an image model has learned the disease or a shortcut."""


def main(arguments: list[str] | None = None) -> None:
    prepare_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or (len(arguments) == 1 and _is_project(arguments[0])):
        arguments = ["window", *arguments]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # For consoles that lack some letters.
    try:
        app(arguments, prog_name="cuecheck")
    except InputError as error:
        _print_error(error)
        if isinstance(error, SaveError) and error.kept_in is None and sys.stdin.isatty():
            _ask_for_another_folder(error.unsaved)
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        remedy = "Check that it exists, and that you may use it."
        show_error(f"{error.filename}: {os_reason(error)}.\n{remedy}")
        sys.exit(2)


def _print_error(error: InputError) -> None:
    show_error(f"{error.cause}\n{error.remedy}".strip())


def _ask_for_another_folder(unsaved: UnsavedResult) -> None:
    """Save a result that is only in memory, and would otherwise end with this process."""
    while folder := input("Another folder to save it in, or Enter to give it up: ").strip():
        try:
            print(f"Saved in {unsaved.save(Path(folder).expanduser())}")
            return
        except InputError as error:
            _print_error(error)


def _is_project(argument: str) -> bool:
    return argument not in _COMMANDS and not argument.startswith("-")
