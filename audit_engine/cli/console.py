"""What the commands print."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rich.console
import rich.progress

from audit_engine.base.progress import ProgressCallback
from audit_engine.report import cost_sentences, data_sentences, repair_sentences, sentences
from audit_engine.report.numbers import percent
from audit_engine.report.overall import overall
from audit_engine.report.print_warnings import about_covering, print_warnings
from audit_engine.schema import (
    COMPARISON_FILE,
    REPAIR_FILE,
    RESULT_FILE,
    AuditResult,
    Comparison,
    DataFix,
    Repair,
    Skipped,
)
from audit_engine.schema.queries import links_that
from audit_engine.workflows.outputs import REPORT_FILE

_SKIPPED_SHOWN = 10


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """Show a bar on a terminal, or in a log, one line per stage."""
    console = rich.console.Console(stderr=True, markup=False, highlight=False)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
    )
    plain = not console.is_terminal
    with rich.progress.Progress(*columns, console=console, transient=True, disable=plain) as bar:
        task = bar.add_task("", total=1)

        def report(text: str, done: float) -> None:
            if plain and text != bar.tasks[0].description:
                console.print(f"{text}...", emoji=False)
            bar.update(task, description=text, completed=done)

        yield report


def print_early(text: str) -> None:
    print(f"So far: {text}", file=sys.stderr)


def print_skipped(skipped: Sequence[Skipped], *, most: int) -> None:
    for item in skipped[:most]:
        print(f"  Skipped {item.image}: {item.reason}.")


def warn_before_printing(result: AuditResult, folder: Path) -> None:
    for warning in print_warnings(result, folder):
        print(f"Warning: {warning}", file=sys.stderr)
    if result.text_boxes and result.settings.report.pictures:
        advice = "Look at each before passing it on. `cuecheck report --hide-case N` withholds one."
        print(f"{about_covering(result.settings.report)} {advice}", file=sys.stderr)


def print_result(result: AuditResult, folder: Path) -> None:
    if "report" in result.settings.steps:
        warn_before_printing(result, folder)
    print(overall(result))
    for cue in result.cues:
        print(
            f"  {cue.name}: {cue.verdict} (answer: {cue.answer})"
            + (" (exploratory)" if sentences.is_exploratory(cue) else "")
        )
        lines = [sentences.uses(cue, result).removeprefix("Yes. "), *sentences.cautions(cue)]
        for line in ([cost_sentences.costs(cue, result)] if cue.without_cue else []) + lines:
            print(f"    {line}")
    for external in result.external:
        print(f"  {data_sentences.gap(external)}")
        if external.links and not links_that(external, "shares"):
            print(f"    {data_sentences.worth(external)}")
        print_skipped(external.skipped, most=_SKIPPED_SHOWN)
    for finding in result.findings:
        print(f"  Note: {finding.text}")
    print_skipped(result.skipped, most=_SKIPPED_SHOWN)
    if len(result.skipped) > _SKIPPED_SHOWN:
        print(f"  All {len(result.skipped):,} skipped files are listed in {RESULT_FILE}.")
    if "report" in result.settings.steps:
        print(f"Report: {(folder / REPORT_FILE).resolve()}")
    else:
        print(f"Result: {(folder / RESULT_FILE).resolve()}")


def print_comparison(comparison: Comparison, folder: Path, *, with_report: bool) -> None:
    print(f"Recommended: {comparison.recommended or 'none'}. {comparison.reason}")
    for ranking in comparison.rankings if comparison.models[1:] else ():
        print(f"  Best first, by {ranking.by}: {', '.join(ranking.order)}")
    if comparison.best_external:
        print(f"  The external set that best tracks reliance: {comparison.best_external}")
    for finding in comparison.findings:
        print(f"  Note: {finding.text}")
    name, file = ("Report", REPORT_FILE) if with_report else ("Result", COMPARISON_FILE)
    print(f"{name}: {(folder / file).resolve()}")


def print_repair(repair: Repair, folder: Path, *, with_report: bool) -> None:
    print(repair_sentences.headline(repair))
    lines = [repair_sentences.headline_figure(repair)]
    lines += [
        f"Balanced accuracy {each.condition}: {percent(each.old.value)}, now "
        f"{percent(each.new.value)}"
        for each in repair.changes[1:]
    ]
    lines += [f"{each.name}: {each.old.verdict}, now {each.new.verdict}" for each in repair.retests]
    lines += [f"Method: {repair.method}", repair_sentences.next_step(repair)]
    for line in filter(None, [*lines, *(f"Note: {each.text}" for each in repair.findings)]):
        print(f"  {line}")
    print_skipped(repair.data.skipped, most=_SKIPPED_SHOWN)
    print(repair_sentences.NOT_A_DEVICE)
    print(f"Model: {(folder / repair.model).resolve()}")
    name, file = ("Report", REPORT_FILE) if with_report else ("Result", REPAIR_FILE)
    print(f"{name}: {(folder / file).resolve()}")


def print_data_fix(fix: DataFix, folder: Path) -> None:
    print(repair_sentences.plan_headline(fix))
    for table in fix.plan:
        for request in repair_sentences.requests(table, fix):
            print(f"  {request}")
    for finding in fix.findings:
        print(f"  Note: {finding.text}")
    print_skipped(fix.skipped, most=_SKIPPED_SHOWN)
    print(f"Report and tables: {folder.resolve()}")
