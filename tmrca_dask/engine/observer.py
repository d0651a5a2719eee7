"""What a run tells whoever is watching."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Advance = Callable[[int, float], None]
"""Takes the units just finished, and their share of the work."""


class Observer:
    """Says nothing. The command line overrides it."""

    def input_summary(self, title: str, statements: Mapping[str, str]) -> None:
        pass

    @contextmanager
    def progress(self, description: str, units: int, stored_units: int = 0) -> Iterator[Advance]:
        yield lambda finished, share: None
