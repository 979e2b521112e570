"""Compare N classifiers on M datasets."""

import importlib
from typing import TYPE_CHECKING

from foldrank.core.errors import StudyError

if TYPE_CHECKING:
    from foldrank.api import compare, refit, tune
    from foldrank.report.ranking import rank
    from foldrank.results.store import load_results

__all__ = ["StudyError", "compare", "load_results", "rank", "refit", "tune"]

# Imported on first use, so that the command line starts quickly.
_LAZY_EXPORTS = {
    "compare": "api",
    "refit": "api",
    "tune": "api",
    "rank": "report.ranking",
    "load_results": "results.store",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'foldrank' has no attribute {name!r}")
    return getattr(importlib.import_module(f"foldrank.{_LAZY_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
