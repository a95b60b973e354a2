"""The report's tables as CSV, and its figures as PNG and SVG."""

import re
from collections.abc import Iterator, Sequence

from audit_engine.report import blocks, charts
from audit_engine.report.numbers import NONE
from audit_engine.report.sections import annex_sections
from audit_engine.schema import AuditResult
from audit_engine.schema.predictions import as_text, spreadsheet

_NUMBER = r"[+−]?\d[\d,]*(?:\.\d+)?"


def exported_files(result: AuditResult) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path and content. The brief only repeats what is exported here."""
    for section in annex_sections(result):
        last = ""
        for block in (*section.blocks, *section.extras):
            if isinstance(block, blocks.Table):
                last = _slug(block.title.partition(".")[0])
                yield f"tables/{last}-{_slug(section.title)}.csv", _csv(block)
            elif isinstance(block, blocks.TableRow):
                for table in block.tables:
                    yield f"tables/{last}-answers-{_slug(table.title)}.csv", _csv(table)
            elif isinstance(block, blocks.Chart):
                name = f"figures/{_slug(block.title.partition('.')[0])}-{_slug(section.title)}"
                figure = block.figure(charts.ON_PAPER)
                yield f"{name}.svg", charts.as_svg(figure, selectable=True)
                yield f"{name}.png", charts.as_png(figure)


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower())[:40].strip("-")


def _csv(table: blocks.Table) -> bytes:
    columns = [
        column
        for at, head in enumerate(table.header)
        for column in _columns(
            head, [row[at] for row in table.rows], words=table.of_words or not at
        )
    ]
    return spreadsheet(zip(*columns, strict=True))


def _columns(head: str, cells: Sequence[blocks.Cell], *, words: bool) -> Iterator[list[str]]:
    """Turn a column of figures into plain numbers, with a column for each bound of its
    intervals.
    """
    texts, details = [cell.text for cell in cells], [cell.detail for cell in cells]
    if words or not all(re.fullmatch(f"{_NUMBER}%?|{NONE}", text) for text in texts):
        yield [as_text(text) for text in (head, *texts)]
    else:
        if any(text.endswith("%") for text in texts):
            head += " (%)"
        yield [as_text(head), *map(_plain, texts)]
    bounds = [re.fullmatch(f"({_NUMBER}) to ({_NUMBER})", detail) for detail in details]
    if any(bounds) and not words:
        for part, side in ((1, "low"), (2, "high")):
            yield [as_text(f"{head}, {side}"), *(_plain(b[part]) if b else "" for b in bounds)]
    elif any(details):
        yield [as_text(text) for text in (f"{head}, detail", *details)]


def _plain(number: str) -> str:
    return re.sub(f"[+,%{NONE}]", "", number).replace("−", "-")
