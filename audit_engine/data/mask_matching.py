"""Which mask file belongs to which image."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from audit_engine.base.errors import InputError
from audit_engine.base.names import path_parts, quoted, without_suffix
from audit_engine.data.mask_labels import named_by, which_label
from audit_engine.schema.sources import ALL_LABELS, MaskSource

_WORDS = "masks?|seg|segmentations?|gt|labels?|anno|annotations?|roi|attribute"
_AS_A_MASK = re.compile(rf"^({_WORDS})[-_ .]|(([-_ .]({_WORDS})|mask)([-_ ]?\d+)?)+$")
_BY_A_TOOL = re.compile(r"^[0-9a-f]{8}(-|__)|_(jpe?g|png|bmp|tiff?|webp)\.rf\.\w+$")
"""What Label Studio puts before a name, and Roboflow after it."""
_ANYWHERE = 1000


@dataclass(frozen=True)
class Claim:
    """A mask that is named after an image."""

    name: str
    rank: int
    """0 where the whole path agrees, and higher where less does."""
    suffix: str = ""
    """A label that follows the image's name, as in `0042_ruler.png`."""
    folder: str = ""
    """The mask's folders that are not the image's, which may be a label too."""

    @property
    def plain(self) -> bool:
        return not self.suffix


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
        if self == EVERY_FILE:
            return list(files)
        if filed := [file for file in files if path_parts(file)[0] in self.own_folders]:
            return filed
        loose = (file for file in files if path_parts(file)[0] not in self.other_folders)
        return [f for f in loose if self.other_stems.isdisjoint(_stems(path_parts(f)[-1]))]


EVERY_FILE = Share()


def match_masks(
    files: Sequence[str], images: Sequence[str], *, by_tool: bool = False
) -> dict[int, list[Claim]]:
    """Give each image position its masks: by relative path first, then by a unique stem.

    Names that are `by_tool` are the images' own, though perhaps with other punctuation.
    """
    by_path: dict[tuple[str, ...], list[int]] = defaultdict(list)
    by_stem: dict[str, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        *folders, file = path_parts(image)
        stem = without_suffix(file)
        for name in {file, stem, *([_letters(stem)] if by_tool else ())}:
            by_path[(*folders, name)].append(index)
            by_stem[name].append(index)
    image_folders = {path[:-1] for path in by_path}

    def find(folders: Sequence[str], stems: Sequence[str]) -> tuple[int, list[int]]:
        """Try the mask's whole path, then with leading folders dropped, then its stem anywhere."""
        for cut in range(max(1, len(folders))):
            for stem in stems:
                if found := by_path.get((*folders[cut:], stem)):
                    return cut, found
        if folders and tuple(folders) in image_folders:  # It is not for a namesake elsewhere.
            return _ANYWHERE, []
        loose = stems if by_tool or len(stems) == 1 else stems[1:]  # A mask's suffix is its own.
        return _ANYWHERE, next((by_stem[stem] for stem in loose if stem in by_stem), [])

    claims: dict[int, list[Claim]] = defaultdict(list)
    for file in files:
        *folders, last = path_parts(file) or ("",)
        stems = [last, *_stems(last)]
        others = [([_letters(stems[-1])], "")] if by_tool else _labelled(last)
        for names, suffix in ((stems, ""), *others):
            rank, found = find(folders, names)
            if len(found) > 1 and not suffix:
                raise InputError(
                    f'The mask "{file}" fits several images: {quoted(images[i] for i in found)}.',
                    "Put the masks in the same subfolders as their images, under the same names.",
                )
            if len(found) == 1:
                own = "/".join(f for f in folders if f not in path_parts(images[found[0]]))
                claims[found[0]].append(Claim(file, rank, suffix, own))
                break
    return dict(claims)


def chosen_claims(
    source: MaskSource,
    claims: Mapping[int, Sequence[Claim]],
    images: Sequence[str],
    *,
    by_tool: bool = False,
    no_labels: Collection[str] | None = None,
) -> dict[int, list[str]]:
    """Return the masks of each image that are the cue's. Several in one folder are joined.

    Folders count as labels, unless they are numbered or among `no_labels`. With None, only those
    do that hold masks of one image.
    """
    every = [claim for each in claims.values() for claim in each]
    labels = {claim.suffix or claim.folder for claim in every}
    if not by_tool and len(labels) > 1 and (named := named_by(source, labels - {""})):
        every = [claim for claim in every if (claim.suffix or claim.folder) in named]
        return _by_image(claims, set(every))
    if any(claim.plain for claim in every):
        every = [claim for claim in every if claim.plain]
    elif len(suffixes := {claim.suffix for claim in every}) > 1:
        raise which_label(source, "are named for several things", suffixes)
    folders = {part for c in every if (part := c.folder) and not re.search(r"\d", part)}
    words = [f for f in folders if no_labels is not None and not {*f.split("/")} & {*no_labels}]
    if len(words) > 1 and source.label != ALL_LABELS:
        raise which_label(source, "lie in several folders", words)
    kept = set(every)
    for at, each in claims.items():
        best = min((claim.rank for claim in each if claim in kept), default=0)
        kept -= {claim for claim in each if claim.rank > best}
        rivals = [claim for claim in each if claim in kept]
        if by_tool and rivals[1:]:
            raise InputError(
                f'Several annotated images fit "{images[at]}": {quoted(c.name for c in rivals)}.',
                "Export each image once, with no augmentation.",
            )
        if len({claim.folder for claim in rivals}) > 1:
            raise which_label(source, "lie in several folders", {c.folder for c in every} - {""})
        if len({without_suffix(claim.name) for claim in rivals}) < len(rivals):
            raise InputError(
                f'Several masks fit the image "{images[at]}": {quoted(c.name for c in rivals)}.',
                "Keep one, or to have them joined, number them like _mask and _mask_1.",
            )
    return _by_image(claims, kept)


def _by_image(claims: Mapping[int, Sequence[Claim]], kept: set[Claim]) -> dict[int, list[str]]:
    names = {at: [claim.name for claim in each if claim in kept] for at, each in claims.items()}
    return {at: each for at, each in names.items() if each}


def _stems(file: str) -> list[str]:
    """Return the names that the image of this mask could have, the plainest last."""
    stem = without_suffix(file)
    bare = _BY_A_TOOL.sub("", stem)
    return [stem, _AS_A_MASK.sub("", stem), bare, _AS_A_MASK.sub("", bare)]


def _labelled(file: str) -> Iterator[tuple[list[str], str]]:
    """Yield each way to read the name as an image's with a label after it, the longest first."""
    stem = without_suffix(file)
    for gap in reversed(list(re.finditer("[-_ .]", stem))):
        words = re.split("[-_ .]", stem[gap.end() :])
        label = " ".join(w for w in words if not re.fullmatch(rf"({_WORDS})?\d*", w))
        if label or "".join(words).isdecimal():
            yield [stem[: gap.start()]], label or "numbered"


def _letters(name: str) -> str:
    """Return a key that survives the ways in which tools replace spaces and brackets."""
    return "/".join(re.findall(r"[^\W_]+", name)) + "/"
