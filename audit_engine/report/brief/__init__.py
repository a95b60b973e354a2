"""The committee's brief: two pages, with no word of the method's own."""

from audit_engine.analyses.criteria import unless_flattered
from audit_engine.report.blocks import Section
from audit_engine.report.brief import first_page, second_page
from audit_engine.report.overall import conclusion
from audit_engine.schema import AuditResult


def brief_sections(result: AuditResult) -> list[Section]:
    """Return one section for each page."""
    # The auditor may have said since that these images trained the model.
    result = result.changed(criteria=unless_flattered(result.criteria, result))
    found = conclusion(result)
    first, further_steps = first_page.section(found, result)
    return [first, second_page.section(found, further_steps, result)]
