"""How lower layers spread plain function calls over workers without knowing of Dask."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Argument = TypeVar("Argument")
Value = TypeVar("Value")


class TaskMap(Protocol):
    def __call__(
        self, description: str, function: Callable[[Argument], Value], arguments: Sequence[Argument]
    ) -> list[Value]:
        """`function` of each argument, in order. The first error is raised. A call may run twice."""


def serial_map(
    description: str, function: Callable[[Argument], Value], arguments: Sequence[Argument]
) -> list[Value]:
    return [function(argument) for argument in arguments]
