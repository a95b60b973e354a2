"""Questions that both the analyses and the report ask of a result."""

from collections.abc import Sequence

from audit_engine.schema.cues import CueResult, Evidence
from audit_engine.schema.data import AttributeResult, CueLink, ExternalSet, LinkStatus


def confounded(attributes: Sequence[AttributeResult]) -> list[AttributeResult]:
    """Return those linked with the label: sites and devices, then the files' facts,
    then the rest.
    """

    def gravity(each: AttributeResult) -> tuple[bool, bool, bool, float]:
        strength = each.confounding.clearest_auc if each.confounding else 0
        return not coincides(each), not each.origin, each.source == "file", -strength

    found = (each for each in attributes if each.confounding and each.confounding.level != "none")
    return sorted(found, key=gravity)


def coincides(attribute: AttributeResult) -> bool:
    return bool(attribute.confounding and attribute.confounding.level == "coincides")


def coinciding(attributes: Sequence[AttributeResult]) -> AttributeResult | None:
    return next(filter(coincides, confounded(attributes)), None)


def links_that(external: ExternalSet, status: LinkStatus) -> list[CueLink]:
    """Return the links of this status. Painted cues decide, where one has a link to break."""
    painted = [k for k in external.links if not k.whole_image and k.status != "no_link"]
    return [link for link in painted or external.links if link.status == status]


def is_shortcut(cue: CueResult) -> bool:
    return cue.verdict == "relies" and not cue.includes_anatomy


def is_telltale(cue: CueResult) -> bool:
    """Return whether it gives the label away other than by showing the disease."""
    return bool(cue.cue_only.gives_away_label) and not cue.lies_on_anatomy


def largest_effect(evidence: Evidence) -> float | None:
    """Return the largest effect on the standard scale, which can be set beside another model's."""
    return max((abs(test.standard_effect.value) for test in evidence.tests), default=None)
