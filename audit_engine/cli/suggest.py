"""cuecheck suggest"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from audit_engine.base.errors import InputError
from audit_engine.cli.options import named_paths, option


def suggest(
    data: Annotated[Path, option("The folder of images.", "DIR")],
    out: Annotated[Path, option("The folder for scores.csv and masks/.", "DIR")],
    cue: Annotated[
        str | None, option("The masks painted so far. Empty ones help too.", "NAME=MASKS")
    ] = None,
    find: Annotated[
        Literal["text"] | None, option("Find burnt-in text instead, with no masks.", "text")
    ] = None,
    allow_download: Annotated[
        bool, typer.Option("--allow-download", help="Fetch the finder's backbone (88 MB) once.")
    ] = False,
    backbone: Annotated[
        Path | None, option("Or take it, once, from a folder that holds it.", "DIR")
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes every random choice.", min=0, metavar="N")] = 0,
) -> None:
    """Propose masks for the images that have none, from a few that do, or for burnt-in text."""
    if (cue is None) == (find is None):
        raise InputError(
            "It is not clear what to look for.", "Give either --cue NAME=MASKS or --find text."
        )

    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import print_skipped, progress_bar  # Keeps --help quick.
    from audit_engine.models import patch_backbone
    from audit_engine.schema.sources import MaskSource
    from audit_engine.workflows.suggest import propose_masks, propose_text_masks

    source = MaskSource.at(*named_paths("--cue", [cue]).popitem()) if cue is not None else None
    with progress_bar() as report:
        if backbone or (source and allow_download and not patch_backbone.is_installed()):
            report("Fetching the finder's backbone", 0)
            patch_backbone.install(backbone)
        if source:
            done = propose_masks(data, source, out, seed, Progress(report))
        else:
            done = propose_text_masks(data, out, Progress(report))
    what = f"“{source.name}”" if source else "text"
    print(f"Found {what} in {done.found:,} of {done.images:,} images. See {out}.")
    print("They are proposals: a verdict that rests on them is exploratory.")
    if source and not patch_backbone.is_installed():
        print(
            "This was the basic finder, which is weaker and slower. For the better one, add "
            "--allow-download, or --backbone DIR on a computer with no network."
        )
    print_skipped(done.skipped, most=len(done.skipped))
