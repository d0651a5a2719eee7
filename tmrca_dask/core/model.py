"""The base and field types of everything that users write in YAML."""

import os
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError

Item = TypeVar("Item")


class Model(BaseModel):
    """Unknown keys are errors. A field's docstring is its entry in the schema and the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def of(cls, **keys: Any) -> Self:
        """From keyword arguments, or keys that have no lines of their own."""
        try:
            return cls(**keys)
        except ValidationError as error:
            problems = (
                ": ".join([*map(str, found["loc"]), found["msg"].removeprefix("Value error, ")])
                for found in error.errors()
            )
            raise InputError("; ".join(problems) + ".") from None


def _whole_number(value: Any) -> Any:
    # People write 1e6 for a million, which pydantic takes as a float only.
    return float(value) if isinstance(value, str) and "e" in value.lower() and value[0].isdigit() else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _resolve(value: str, info: ValidationInfo) -> str:
    context = info.context or {}
    url = storage.resolve(value, context.get("folder") or os.getcwd())
    if check_path := context.get("check_path"):
        check_path(url)
    return url


Whole = Annotated[int, BeforeValidator(_whole_number)]
JobPath = Annotated[str, Field(min_length=1), AfterValidator(_resolve)]
"""A path or URL, made absolute against the folder of the file that names it."""
OneOrMore = Annotated[list[Item], BeforeValidator(_as_list), Field(min_length=1)]
