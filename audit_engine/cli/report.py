"""cuecheck report"""

from pathlib import Path
from typing import Annotated

import typer

from audit_engine.base.errors import InputError
from audit_engine.base.names import quoted
from audit_engine.cli import options
from audit_engine.cli.options import SavedAudit, given, option
from audit_engine.schema.settings import Paper, Training


def report(
    audit: SavedAudit,
    out: Annotated[Path, option("The folder for the PDF, its tables and its figures.", "DIR")],
    title: Annotated[str | None, option("The report's title.", "TEXT")] = None,
    brief: Annotated[
        bool, typer.Option("--brief", help="Write only the committee's two pages.")
    ] = False,
    model_name: options.ModelName = None,
    data_name: options.DataName = None,
    intended_use: options.IntendedUse = None,
    used_in_training: Annotated[
        Training | None, typer.Option(help="Whether these images trained the model.")
    ] = None,
    labels_confirmed_by: Annotated[str | None, option("Such as histopathology.", "TEXT")] = None,
    auditor: Annotated[str | None, option("Who made the audit.", "NAME")] = None,
    notes: Annotated[str | None, option("The auditor's notes.", "TEXT")] = None,
    reviewer: Annotated[str | None, option("Who signs it off.", "NAME")] = None,
    decision: Annotated[str | None, option("What was decided.", "TEXT")] = None,
    paper: Annotated[Paper | None, typer.Option(help="Default: a4.")] = None,
    pictures: Annotated[
        bool | None, typer.Option("--pictures/--no-pictures", help="Print patients' images.")
    ] = None,
    cover_text: Annotated[
        bool | None,
        typer.Option("--cover-text/--no-cover-text", help="Cover the text in those images."),
    ] = None,
    hide_case: Annotated[
        list[int] | None, option("Withhold this numbered case's pictures. Repeatable.", "N")
    ] = None,
    file_names: Annotated[
        bool | None, typer.Option("--file-names/--no-file-names", help="Print them by each case.")
    ] = None,
) -> None:
    """Print a saved audit again, with your own statement, and export its tables and figures."""
    from audit_engine.cli.console import warn_before_printing  # Keeps --help quick.
    from audit_engine.inference.cache import Cache
    from audit_engine.report.cases import Cases
    from audit_engine.workflows.cover_text import with_text_boxes
    from audit_engine.workflows.outputs import REPORT_FILE
    from audit_engine.workflows.reprint import load_for_printing, save_report

    result, folder = load_for_printing(audit), audit if audit.is_dir() else audit.parent
    saved = result.settings.report
    images = {number: image for image, number in Cases(result).numbers.items()}
    if unknown := [str(number) for number in hide_case or () if number not in images]:
        raise InputError(
            f"The report has no case {quoted(unknown)}.", f"It has {len(images)} numbered cases."
        )
    changes = given(
        model_name=model_name,
        data_name=data_name,
        cover_text=cover_text,
        intended_use=intended_use,
        used_in_training=used_in_training,
        labels_confirmed_by=labels_confirmed_by,
        auditor=auditor,
        notes=notes,
        reviewer=reviewer,
        decision=decision,
        paper=paper,
        pictures=pictures,
        file_names=file_names,
        hidden_pictures=(*saved.hidden_pictures, *(images[n] for n in hide_case or ())),
    )
    result = result.printed_as(title or result.settings.title, saved.changed(**changes))
    if result.settings.report.pictures and result.settings.report.cover_text:
        with Cache(persistent=result.settings.cache) as cache:
            result = with_text_boxes(result, folder, cache)
    warn_before_printing(result, folder)
    save_report(result, folder, out, brief=brief)
    print(f"Report: {(out / REPORT_FILE).resolve()}")
