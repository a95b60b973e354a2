"""What Hugging Face and timm folders share: class names, and sizes before and after a crop."""

import re
from collections import Counter
from collections.abc import Sequence

from audit_engine.base.names import plain


def class_names(names: Sequence[object]) -> tuple[str, ...] | None:
    """None for placeholders. A repeat is numbered: ImageNet has two classes called "crane"."""
    if all(re.fullmatch(r"LABEL_\d+", str(name)) for name in names):
        return None
    uses: Counter[str] = Counter()
    distinct = []
    for name in map(str, names):
        uses[plain(name)] += 1
        distinct.append(name + f" ({uses[plain(name)]})" * (uses[plain(name)] > 1))
    return tuple(distinct) if len(distinct) > 1 else (f"no {distinct[0]}", distinct[0])


def cropping(side: int, kept: float) -> float:
    """Both libraries first resize to a whole number of pixels."""
    return side / int(side / kept)
