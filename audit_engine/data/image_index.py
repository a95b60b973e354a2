"""Finding the image that a table's cell means: it can lack the suffix or carry a longer path."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from audit_engine.base.names import path_parts, without_suffix
from audit_engine.data.splits import split_of

_Entry = tuple[str, tuple[str, ...]]


class ImageIndex:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._above = path_parts(folder.resolve().as_posix())
        # By stem, then by the ends of the path, as thousands of files can share one name.
        self._by_tail: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        self._by_path: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        self._numbered: dict[str, set[str]] = defaultdict(set)
        for name in names:
            parts = path_parts(name)
            key = (*parts[:-1], without_suffix(parts[-1]))
            self._by_path[key].append((name, parts))
            for start in range(len(key)):
                self._by_tail[key[start:]].append((name, parts))
            if key[-1].isdecimal():
                self._numbered[key[-1].lstrip("0")].add(key[-1])

    def knows(self, cell: str) -> bool:
        return self._key(cell)[-1:] in self._by_tail

    def find(self, cell: str) -> tuple[list[str], int]:
        """Return the images that fit best, and how much of the path agrees."""
        if not self.knows(cell):
            return [], 0
        key, file = self._key(cell), path_parts(cell)[-1]
        longer = (entry for cut in range(1, len(key)) for entry in self._by_path.get(key[cut:], ()))
        split = split_of("/".join(key[-3:]))
        fits: dict[int, list[str]] = defaultdict(list)
        for name, parts in (*self._by_tail.get(key, ()), *longer):
            if split and split_of("/".join((*self._above[-1:], *parts))) not in ("", split):
                continue
            pairs = list(zip(key[-2::-1], reversed((*self._above, *parts[:-1])), strict=False))
            agree = next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))
            fits[2 * agree + (file == parts[-1])].append(name)
        best = max(fits, default=0)
        return fits[best], best

    def _key(self, cell: str) -> tuple[str, ...]:
        """Return the parts by which a cell is looked up.

        A spreadsheet strips 0042 to 42, which is taken back where only one image fits.
        """
        *folders, file = path_parts(cell) or ("",)
        stem = without_suffix(file)
        if file.isdecimal() and not file.startswith("0") and (stem,) not in self._by_tail:
            padded = self._numbered.get(stem, set())
            stem = next(iter(padded)) if len(padded) == 1 else stem
        return (*folders, stem)
