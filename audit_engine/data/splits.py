"""The names that people give to the parts of a dataset."""

import re
from functools import lru_cache

from audit_engine.base.names import path_parts, plain

TRAINING = ("train", "training")
HELD_OUT = ("test", "testing", "holdout", "val", "valid", "validation", "dev", "eval")
"""The best to audit come first."""


def split_of(path: str) -> str:
    """Return the part that one of the path's folders names, such as "test" for `Test_set/`."""
    return _named_by(path.replace("\\", "/").rpartition("/")[0])


@lru_cache(maxsize=1000)
def _named_by(folders: str) -> str:
    names = (re.sub(r" ?(set|data|images)$", "", plain(each)) for each in path_parts(folders))
    return next((name for name in names if name in (*TRAINING, *HELD_OUT)), "")
