"""Files that are in the dataset twice, and so count twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from audit_engine.data.dataset import Dataset
from audit_engine.result import Finding


def exact_duplicates(dataset: Dataset, digests: Mapping[str, str]) -> Iterator[Finding]:
    labels: dict[str, list[str]] = defaultdict(list)
    for case in dataset.cases:
        labels[digests[case.name]].append(case.label)
    copies = sum(len(group) - 1 for group in labels.values())
    if copies:
        conflicts = sum(len(set(group)) > 1 for group in labels.values())
        text = f"Files that are exact copies of another image, and were counted again: {copies:,}."
        text += f" Images filed under more than one label: {conflicts:,}." * bool(conflicts)
        yield Finding(code="duplicate_images", subject="images", text=text)
