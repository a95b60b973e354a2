"""Working through items on a few threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MOST_THREADS = 16


def cores() -> int:
    """Return how many threads to use. OMP_NUM_THREADS limits it, as it does for torch."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable or 1, int(wanted) if wanted.isdecimal() else _MOST_THREADS))


def prefetched(
    prepare: Callable[[Item], Outcome], items: Iterable[Item], threads: int | None = None
) -> Iterator[Outcome]:
    """Map on threads, in order, never holding more than a few results."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    queue: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            queue.append(pool.submit(prepare, item))
            if len(queue) > 3 * threads:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
