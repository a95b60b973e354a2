"""cuecheck launcher"""

from typing import Annotated

import typer

from audit_engine.workflows.launcher import add_launcher, remove_launcher


def launcher(
    remove: Annotated[bool, typer.Option("--remove", help="Take it away again.")] = False,
) -> None:
    """Add CueCheck to the desktop's list of applications."""
    if remove:
        remove_launcher()
        print("CueCheck is not in the list of applications.")
    else:
        print(f"Added {add_launcher()}")
