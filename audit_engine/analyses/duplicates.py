"""Files that are in the dataset twice, and so count twice."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

from audit_engine.data.dataset import Case, Dataset
from audit_engine.files import read_bytes
from audit_engine.result import Finding


def exact_duplicates(dataset: Dataset) -> Iterator[Finding]:
    by_size: dict[int, list[Case]] = defaultdict(list)
    for case in dataset.cases:
        by_size[(dataset.folder / case.name).stat().st_size].append(case)
    labels: dict[bytes, list[str]] = defaultdict(list)
    for case in (case for cases in by_size.values() if cases[1:] for case in cases):
        digest = hashlib.sha256(read_bytes(dataset.folder / case.name, "image")).digest()
        labels[digest].append(case.label)
    copies = sum(len(group) - 1 for group in labels.values())
    if copies:
        conflicts = sum(len(set(group)) > 1 for group in labels.values())
        text = f"Files that are exact copies of another image, and were counted again: {copies:,}."
        text += f" Images filed under more than one label: {conflicts:,}." * bool(conflicts)
        yield Finding(code="duplicate_images", subject="images", text=text)
