"""Which mask file belongs to which image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from audit_engine.base.errors import InputError
from audit_engine.base.names import path_parts, quoted, without_suffix

_MASK_ENDINGS = ("_segmentation", "_mask", "-mask", "_seg")


@dataclass(frozen=True)
class Share:
    """Which files of a mask folder are for one set of images, where the folder serves several."""

    own_folders: frozenset[str] = frozenset()
    """Subfolders named after the set. If one exists, it holds all of the set's masks."""
    other_folders: frozenset[str] = frozenset()
    other_stems: frozenset[str] = frozenset()
    """The names of other sets' images, whose masks must not be taken."""
    optional: bool = False

    def of(self, files: Sequence[str]) -> list[str]:
        if filed := [file for file in files if path_parts(file)[0] in self.own_folders]:
            return filed
        loose = (file for file in files if path_parts(file)[0] not in self.other_folders)
        return [f for f in loose if self.other_stems.isdisjoint(_stems(path_parts(f)[-1]))]


EVERY_FILE = Share()


def match_masks(files: Sequence[str], images: Sequence[str]) -> dict[int, str]:
    """Pair masks with image positions: by relative path first, then by a unique stem."""
    by_path: dict[tuple[str, ...], list[int]] = defaultdict(list)
    by_stem: dict[str, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        *folders, file = path_parts(image)
        for name in {file, without_suffix(file)}:
            by_path[(*folders, name)].append(index)
            by_stem[name].append(index)

    image_folders = {path[:-1] for path in by_path}
    claims: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for file in files:
        *folders, last = path_parts(file)
        stems = _stems(last)
        # The mask's whole path, then with leading folders dropped, then its stem anywhere.
        tiers = [
            next((by_path[key] for s in stems if (key := (*folders[cut:], s)) in by_path), [])
            for cut in range(max(1, len(folders)))
        ]
        # A mask filed under one of the images' folders is not for a namesake in another.
        filed = tuple(folders) in image_folders and bool(folders)
        tiers.append([] if filed else [at for s in stems[1:] for at in by_stem.get(s, [])])
        rank, found = next(((rank, found) for rank, found in enumerate(tiers) if found), (0, []))
        if len(found) > 1:
            raise InputError(
                f'The mask "{file}" fits several images: {quoted(images[i] for i in found)}.',
                "Put the masks in the same subfolders as their images, under the same names.",
            )
        if found:
            claims[found[0]].append((rank if rank < len(tiers) - 1 else 1000, file))
    return {index: _best_claim(images[index], rivals) for index, rivals in claims.items()}


def _stems(file: str) -> list[str]:
    """Return the names that the image of this mask could have."""
    stem = without_suffix(file)
    return [file, stem, *(stem.removesuffix(e) for e in _MASK_ENDINGS if stem.endswith(e))]


def _best_claim(image: str, claims: list[tuple[int, str]]) -> str:
    best = min(rank for rank, _ in claims)
    files = [file for rank, file in claims if rank == best]
    if len(files) > 1:
        raise InputError(
            f'Several masks fit the image "{image}": {quoted(files)}.', "Keep one mask per image."
        )
    return files[0]
