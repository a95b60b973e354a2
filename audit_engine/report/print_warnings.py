"""What the user should know before handing a PDF on."""

import unicodedata

from audit_engine.base.names import quoted
from audit_engine.schema import AuditResult
from audit_engine.version import is_before_0_5

_PRINTABLE = (
    *("LATIN", "GREEK", "CYRILLIC", "ARMENIAN", "GEORGIAN", "CJK", "HIRAGANA", "KATAKANA"),
    *("HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "MODIFIER", "MASCULINE", "FEMININE"),
)
"""The scripts that the PDF's fonts have, and that need no shaping or turning round."""


def print_warnings(result: AuditResult) -> list[str]:
    warnings = [warning] if (warning := unprintable_text(result)) else []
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
    report = result.settings.report.model_dump(exclude={"hidden_pictures"})
    texts = [
        result.settings.title,
        *map(str, report.values()),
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
