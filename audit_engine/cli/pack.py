"""cuecheck pack, and cuecheck unpack"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.cli.options import option


def pack(
    project: Annotated[Path, typer.Argument(help="A saved project.")],
    out: Annotated[Path, option("The file to write, such as audit.cuecheck.", "FILE")],
    with_images: Annotated[
        bool, typer.Option("--with-images", help="Include the images, and pictures of them.")
    ] = False,
    with_model: Annotated[bool, typer.Option("--with-model", help="Include the models.")] = False,
) -> None:
    """Pack a project into one file, which a colleague can open on another computer."""
    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import progress_bar  # Keeps --help quick.
    from audit_engine.project.pack import what_identifies, write_pack
    from audit_engine.project.project import Project

    opened = Project.open(project)
    with progress_bar() as report:
        write_pack(opened, out, images=with_images, model=with_model, progress=Progress(report))
    print(f"Packed: {out.resolve()}")
    if left_out := ["images"] * (not with_images) + ["model"] * (not with_model):
        print(f"It holds no {' and no '.join(left_out)}.")
    print("What in it can identify a patient:")
    for line in what_identifies(images=with_images):
        print(f"  {line}")


def unpack(
    file: Annotated[Path, typer.Argument(help="A packed project.")],
    out: Annotated[Path, option("A new or empty folder for the project.", "DIR")],
    find: Annotated[
        list[Path] | None, option("Look here for its images and model. Repeatable.", "DIR")
    ] = None,
) -> None:
    """Open a packed project, and find the files that it left out by their content."""
    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import progress_bar  # Keeps --help quick.
    from audit_engine.project.moved_inputs import (
        find_inputs,
        last_part,
        missing_inputs,
        require_folders,
    )
    from audit_engine.project.pack import open_pack

    require_folders(find or ())
    with progress_bar() as report:
        unpacking, finding = Progress(report).split(("", 1), ("", bool(find)))
        project = open_pack(file, out, unpacking)
        found = find_inputs(project, find, finding) if find else None
    if found:
        project.state = project.state.after_move(found.paths)
        project.save()
        print(*found.notes, sep="\n")
    print(f"Project: {project.folder}")
    if missing := missing_inputs(project):
        print(f"Not on this computer, or moved: {', '.join(map(last_part, missing))}.")
        print("Unpack with --find DIR, or open the project in the window and choose Find them.")
