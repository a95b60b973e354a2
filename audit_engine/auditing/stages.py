"""The stages of an audit: what each costs, and what each will read."""

from audit_engine.analyses import attribution, cue_only, whole_image
from audit_engine.analyses.leakage import Thumbnail
from audit_engine.analyses.region_features import Describe
from audit_engine.auditing.material import MarkedSet, Material
from audit_engine.base.progress import Progress
from audit_engine.cues.refined_mask import RefineMask
from audit_engine.inference.library import Reading
from audit_engine.inference.scorer import Riders
from audit_engine.schema.settings import Settings

_READING = 0.15
"""What decoding an image costs, in passes of the model."""

Stages = dict[str, Progress]


def stage_costs(
    material: Material, settings: Settings, *, maps: bool
) -> dict[str, tuple[str, float]]:
    """Each stage's words and rough number of passes, in the order that they run."""
    ablating, probing, checking = (step in settings.steps for step in ("ablation", "probe", "data"))
    home, cues = material.home, material.home.cues
    images, elsewhere = len(home.dataset), sum(len(e.dataset) for e in material.external.values())
    every = images + elsewhere + len(material.training or ())
    costs: dict[str, tuple[str, float]] = {"baseline": ("Scoring the images", images)}
    for name, each in material.external.items():
        costs[f"external {name}"] = (f"Scoring “{name}”", len(each.dataset))
    costs["training"] = ("Noting the training images", len(material.training or ()) / 50)
    for at, cue in enumerate(cues):
        reviewed = int(cue.reviewed.sum())
        edits = 2 * reviewed + len(settings.cross_checks) * len(cue.regions)
        costs[f"cue{at + 1}"] = (f"Editing “{cue.name}”", 1.3 * edits * ablating)
        probed = 1.5 * min(reviewed, cue_only.MOST_IMAGES) * probing
        costs[f"cue{at + 1}.probe"] = (f"Probing “{cue.name}” alone", probed)
    jointly = min(cue.reviewed.sum() for cue in cues) if cues[1:] else 0
    costs["together"] = ("Removing every cue at once", 2.6 * jointly * ablating)
    outlined = len(home.anatomy.regions) if home.anatomy else 0
    costs["anatomy"] = ("Showing and hiding the anatomy", 2 * outlined * ablating)
    edited = min(images, whole_image.MOST_EDITED) * whole_image.PASSES_PER_IMAGE
    costs["whole image"] = ("Changing colour, light and detail", 1.3 * edited * checking)
    costs["links"] = ("Looking for the cues in the other sets", 0.5 * elsewhere * checking)
    costs["leakage"] = ("Looking for duplicates", _READING * every * checking)
    costs["attribution"] = (
        "Drawing attribution maps",
        attribution.cost(settings.attribution) * maps,
    )
    return costs


def riders_for(marked: MarkedSet, settings: Settings, *, at_home: bool) -> Riders:
    """What the later stages will read from each image, so that one decoding serves them all."""
    riders: dict[str, list[Reading]] = {
        case.name: [Thumbnail()] * ("data" in settings.steps) for case in marked.dataset.cases
    }
    for cue in marked.cues if at_home else ():
        probed = "probe" in settings.steps and int(cue.reviewed.sum()) <= cue_only.MOST_IMAGES
        for at, region in cue.regions.items():
            own = riders[marked.dataset.cases[at].name]
            own += [RefineMask(region)] * ("ablation" in settings.steps and not cue.fixed)
            own += [Describe(region, cue.fixed)] * probed
    return riders
