"""The checklist, and the sign-off with the auditor's own words."""

from collections.abc import Sequence

from audit_engine.report.blocks import Block, Cell, Facts, Section, Signatures, Table, Text
from audit_engine.report.checklist import Check
from audit_engine.schema import AuditResult


def checklist_section(checks: Sequence[Check]) -> Section:
    rows = [
        [
            Cell(check.item.words),
            Cell("Done" if check.done else "Not tested", strong=True),
            Cell(check.detail),
        ]
        for check in checks
    ]
    title = "What an honest evaluation covers"
    table = Table(["Item", "State", "Detail"], rows, title, of_words=True)
    note = Text("“Done” means that it was examined, not that the model passed.", "note")
    return Section("Checklist", [table, note])


def sign_off(result: AuditResult) -> Section:
    options = result.settings.report
    typed = {
        "Intended use": options.intended_use.strip() or "Not stated",
        "Labels confirmed by": options.labels_confirmed_by.strip() or "Unknown",
        "Auditor's notes": options.notes.strip() or "None",
        "Decision": options.decision.strip() or "Not yet recorded",
    }
    blocks: list[Block] = [
        Facts(list(typed.items())),
        Signatures([("Audited by", options.auditor), ("Reviewed by", options.reviewer)]),
        Text(
            "A signature records that this report was read. It does not make the model safe, and "
            "CueCheck has not verified what is typed here.",
            "note",
        ),
    ]
    return Section("Sign-off", blocks)
