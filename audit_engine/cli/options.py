"""Options that several commands share, and reading their values."""

from pathlib import Path
from typing import Annotated, Any

import typer

from audit_engine.errors import InputError
from audit_engine.names import quoted


def option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


TrustModel = Annotated[
    bool, typer.Option("--trust-model", help="Allow a model file that can run code.")
]
SavedAudit = Annotated[Path, typer.Argument(help="The folder of a finished audit.")]


def choices(name: str, text: str | None, valid: tuple[str, ...]) -> tuple[str, ...] | None:
    if text is None:
        return None
    chosen = tuple(part.strip().lower() for part in text.split(",") if part.strip())
    if unknown := [choice for choice in chosen if choice not in valid]:
        raise InputError(f"{name} does not know {quoted(unknown)}.", f"Use {quoted(valid)}.")
    return chosen


def named_paths(flag: str, arguments: list[str]) -> dict[str, Path]:
    paths = {}
    for argument in arguments:
        name, _, path = (part.strip() for part in argument.partition("="))
        if not name or not path:
            raise InputError(f'{flag} "{argument}" is not NAME=PATH.', "Write it like ruler=masks.")
        if name in paths:
            raise InputError(f'{flag} "{name}" is given twice.', "Give each its own name.")
        paths[name] = Path(path).expanduser()
    return paths
