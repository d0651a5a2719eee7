"""Finds the analyses: each folder here is a `kind`, with a `params.py` and an `analysis.py`."""

import importlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tmrca_dask.analyses.contract import Analysis, Params


@cache
def params_types() -> Mapping[str, type[Params]]:
    kinds = sorted(path.parent.name for path in Path(__file__).parent.glob("*/params.py"))
    return {kind: _subclass(f"{__package__}.{kind}.params", Params) for kind in kinds}


def analysis_module(kind: str) -> str:
    return f"{__package__}.{kind}.analysis"


def analysis_type(kind: str) -> type[Analysis[Any]]:
    return _subclass(analysis_module(kind), Analysis)


def analysis_function(kind: str, module: str, name: str) -> Any:
    """From one of the files that only some callers need, and so is imported late."""
    return getattr(importlib.import_module(f"{__package__}.{kind}.{module}"), name)


def _subclass(module_name: str, base: type) -> Any:
    module = importlib.import_module(module_name)
    (found,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
    )
    return found
