"""cuecheck cache"""

from typing import Annotated

import typer

from audit_engine.base.folders import cache_folder
from audit_engine.inference.cache import MOST_BYTES, cache_size, clear_cache


def cache(clear: Annotated[bool, typer.Option("--clear", help="Empty it.")] = False) -> None:
    """Show the size of the cache of predictions and image features, or empty it."""
    if clear:
        clear_cache()
    most = sum(MOST_BYTES.values())
    print(f"{cache_folder()} holds {cache_size() / 1e6:,.0f} MB, of at most {most / 1e6:,.0f}.")
