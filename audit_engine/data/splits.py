"""The names that people give to the parts of a dataset."""

import re

from audit_engine.base.names import path_parts, plain

TRAINING = ("train", "training")
HELD_OUT = ("test", "testing", "holdout", "val", "valid", "validation", "dev", "eval")
"""The best to audit come first."""


def split_of(path: str) -> str:
    """Return the part that one of the path's folders names, such as "test" for `Test_set/`."""
    folders = path_parts(path)[: None if path.endswith("/") else -1]
    names = (re.sub(r" ?(set|data|images)$", "", plain(folder)) for folder in folders)
    return next((name for name in names if name in (*TRAINING, *HELD_OUT)), "")
