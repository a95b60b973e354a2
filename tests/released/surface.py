"""Describing the public surface, so that a release can be compared with the recorded one.

`python -m tests.released.surface` prints the record of the installed release.
"""

import inspect
import typing

import pydantic
import typer

import audit_engine
from audit_engine.cli.main import app


def public_surface():
    """Return one line for each name, argument, flag, field and permitted value."""
    lines = {f"name {name}" for name in audit_engine.__all__}
    for name in audit_engine.__all__:
        value = getattr(audit_engine, name)
        if inspect.isfunction(value):
            lines.update(_arguments(name, value))
        elif inspect.isclass(value) and issubclass(value, pydantic.BaseModel):
            lines.update(_fields(value, set()))
    lines.update(_flags("cuecheck", typer.main.get_command(app)))
    return sorted(lines)


def _arguments(name, function):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"position {at}"
        default = "required" if each.default is each.empty else repr(each.default)
        yield f"argument {name}({each.name}) {place} {default}"


def _flags(name, command):
    yield f"command {name}"
    for each in command.params:
        traits = ["required"] * each.required + ["repeatable"] * each.multiple
        traits += ["switch"] * getattr(each, "is_flag", False)
        for flag in (*each.opts, *each.secondary_opts):
            yield " ".join(["flag", name, flag, *traits])
    for child, each in getattr(command, "commands", {}).items():
        yield from _flags(child, each)


def _fields(record, seen):
    if record in seen:
        return
    seen.add(record)
    for name, field in record.model_fields.items():
        yield f"field {record.__name__}.{name}"
        if not field.is_required():
            yield f"optional {record.__name__}.{name}"
        for part in _parts(field.annotation):
            if inspect.isclass(part) and issubclass(part, pydantic.BaseModel):
                yield from _fields(part, seen)
            elif isinstance(part, str | int):
                yield f"value {record.__name__}.{name} {part}"
    for name in dir(record):
        if not name.startswith("_") and not hasattr(pydantic.BaseModel, name):
            is_common = name in ("checked", "changed", "as_json")
            if not is_common or record.__name__ in audit_engine.__all__:
                yield f"member {record.__name__}.{name}"


def _parts(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


if __name__ == "__main__":
    print("\n".join(public_surface()))
