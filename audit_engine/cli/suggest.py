"""cuecheck suggest"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.cli.options import named_paths, option


def suggest(
    data: Annotated[Path, option("The folder of images.", "DIR")],
    cue: Annotated[str, option("The masks painted so far. Empty ones help too.", "NAME=MASKS")],
    out: Annotated[Path, option("The folder for scores.csv and masks/.", "DIR")],
    seed: Annotated[int, typer.Option(help="Fixes every random choice.", min=0, metavar="N")] = 0,
) -> None:
    """Propose masks for the images that have none, from a few that do."""
    ((name, path),) = named_paths("--cue", [cue]).items()

    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import print_skipped, progress_bar  # Keeps --help quick.
    from audit_engine.schema.sources import MaskSource
    from audit_engine.workflows.suggest import propose_masks

    with progress_bar() as report:
        done = propose_masks(data, MaskSource.at(name, path), out, seed, Progress(report))
    print(f"Found “{name}” in {done.found:,} of {done.images:,} images. See {out}.")
    print("They are proposals: a verdict that rests on them is exploratory.")
    print_skipped(done.skipped, most=len(done.skipped))
