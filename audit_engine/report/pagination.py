"""Fitting flowables to pages: the summary on one, and the rest with none left nearly empty."""

from collections.abc import Callable, Sequence

from reportlab import platypus
from reportlab.platypus import Flowable

Group = list[Flowable]
"""Flowables that stay on one page."""


class OnePage(Flowable):  # type: ignore[misc]  # reportlab has no annotations.
    """Content that is set at `scale`, and then wider and smaller until it fits."""

    def __init__(
        self, typeset: Callable[[float], Group], width: float, height: float, scale: float = 1
    ) -> None:
        super().__init__()
        self.width, self.height, self._scale = width, height, scale
        self._content = typeset(width / scale)
        while (excess := _depth(self._content, width / self._scale) * self._scale / height) > 1:
            self._scale /= max(1.02, excess**0.5)
            self._content = typeset(width / self._scale)

    def draw(self) -> None:
        self.canv.scale(self._scale, self._scale)
        size = (self.width / self._scale, self.height / self._scale)
        frame = platypus.Frame(0, -1, size[0], size[1] + 1, 0, 0, 0, 0)
        frame.addFromList(self._content, self.canv)
        if self._content:
            raise RuntimeError("The summary does not fit on its page.")


def even_depth(groups: Sequence[Group], width: float, full: float) -> float:
    """Return how deep to fill the pages: a little less than `full` can spare the last from being
    bare.
    """
    sizes = [(g[0].getSpaceBefore(), _depth(g, width), g[-1].getSpaceAfter()) for g in groups]

    def ugliness(depth: float) -> float:
        pages, after = [0.0], 0.0
        for before, height, next_after in sizes:
            needed = pages[-1] + max(after, before) + height if pages[-1] else height
            if pages[-1] and needed > depth:
                pages.append(height)
            else:
                pages[-1] = needed
            while pages[-1] > depth:
                pages[-1:] = [depth, pages[-1] - depth]
            after = next_after
        return sum((1 - page / full) ** 4 for page in pages)

    # A hair either way must not change the breaks, as reportlab's sums differ slightly.
    heights = (full * share / 100 for share in range(100, 79, -1))
    return min(heights, key=lambda depth: max(ugliness(depth - 2), ugliness(depth + 2)))


def _depth(group: Group, width: float) -> float:
    total = after = 0.0
    for flowable in group:
        total += max(after, flowable.getSpaceBefore()) if total else 0
        total += flowable.wrap(width, 1e6)[1]
        after = flowable.getSpaceAfter()
    return total
