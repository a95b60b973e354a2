"""What the user should know before handing a PDF on."""

import unicodedata
from pathlib import Path

from audit_engine.base.names import quoted
from audit_engine.schema import AuditResult
from audit_engine.schema.settings import ReportOptions
from audit_engine.version import is_before_0_5

_PRINTABLE = (
    *("LATIN", "GREEK", "CYRILLIC", "ARMENIAN", "GEORGIAN", "CJK", "HIRAGANA", "KATAKANA"),
    *("HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "MODIFIER", "MASCULINE", "FEMININE"),
)
"""The scripts that the PDF's fonts have, and that need no shaping or turning round."""


def about_covering(options: ReportOptions) -> str:
    if not options.cover_text:
        return "Text in the pictures is not covered."
    return "Text that was found in the pictures is covered in grey. That search can miss some."


def print_warnings(result: AuditResult, folder: Path) -> list[str]:
    warnings = [warning] if (warning := unprintable_text(result)) else []
    examples = (each for cue in result.cues for each in cue.examples)
    if result.settings.report.pictures and not all((folder / e.before).is_file() for e in examples):
        warnings.append(
            "This audit's pictures are not in its folder, so the PDF lacks them. Run the audit "
            "again to have them."
        )
    if is_before_0_5(result.version) and (
        names := [a.name for a in result.attributes if a.subgroups]
    ):
        warnings.append(
            f"This audit was made by an earlier version, and prints the values of {quoted(names)} "
            "as they are. If they could identify someone, run the audit again."
        )
    return warnings


def unprintable_text(result: AuditResult) -> str:
    """Say which of the user's words come out backwards or as boxes, if any do."""
    report = result.settings.report.model_dump(exclude={"hidden_pictures", "tags"})
    texts = [
        result.settings.title,
        *map(str, report.values()),
        result.model.name or "",
        *result.settings.report.tags.values(),
        *result.classes,
        *(each.name for each in result.cues),
        *(each.name for each in result.external),
        *(each.name for each in result.attributes),
        *(group.value for each in result.attributes for group in each.subgroups),
    ]
    letters = {c for text in texts for c in unicodedata.normalize("NFKC", text) if c.isalpha()}
    scripts = {unicodedata.name(c, "LATIN").replace("-", " ").split()[0] for c in letters}
    if not (lacking := sorted(script.title() for script in scripts.difference(_PRINTABLE))):
        return ""
    return (
        f"The PDF cannot print {' or '.join(lacking)} text properly. Write the names of classes, "
        "cues and subgroups, and your own notes, in other letters. The CSV tables keep them whole."
    )
