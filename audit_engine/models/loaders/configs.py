"""What several formats share: class names, and sizes before and after a crop."""

import re
from collections import Counter
from collections.abc import Sequence

from audit_engine.base.names import plain


def class_names(names: Sequence[object]) -> tuple[str, ...] | None:
    """Return distinct names, or None for placeholders. ImageNet has two classes called "crane"."""
    if all(re.fullmatch(r"LABEL_\d+", str(name)) for name in names):
        return None
    uses: Counter[str] = Counter()
    distinct = []
    for name in (str(name).strip() or f"output {at}" for at, name in enumerate(names, 1)):
        uses[plain(name)] += 1
        distinct.append(name + (f" ({uses[plain(name)]})" if uses[plain(name)] > 1 else ""))
    return tuple(distinct) if len(distinct) > 1 else (f"no {distinct[0]}", distinct[0])


def cropping(side: int, kept: float) -> float:
    """Return the share of the resized image that a crop keeps.

    Both libraries first resize to a whole number of pixels.
    """
    return side / int(side / kept)
