"""A run as it goes: a bar with the time left on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from tmrca_dask.cli.display import duration, plain, show_statements
from tmrca_dask.core.kernel_cache import cached_kernels
from tmrca_dask.core.messages import counted
from tmrca_dask.engine.observer import Advance, Observer

_LOG_INTERVAL_SECONDS = 30
# Batches end up to a minute apart, so a shorter memory would leave nothing to estimate from.
_SPEED_MEMORY_SECONDS = 600
_GLANCE_SECONDS = 1.0
_COMPILING = "Compiling kernels, which later runs reuse."


class TerminalObserver(Observer):
    def __init__(self) -> None:
        self._explained = False

    def input_summary(self, title: str, statements: Mapping[str, str]) -> None:
        show_statements(title, statements)

    @contextmanager
    def progress(self, description: str, units: int, stored_units: int = 0) -> Iterator[Advance]:
        console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        description = plain(description)
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[units]:,} of " + f"{units:,}"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console,
            transient=True,
            speed_estimate_period=_SPEED_MEMORY_SECONDS,
            disable=not console.is_terminal or units == stored_units,
        )
        task_id = bar.add_task(description, total=1.0, units=stored_units)
        (task,) = bar.tasks
        start = logged = time.monotonic()

        begun = threading.Event()
        kernels_before = cached_kernels()

        def show_compiling() -> None:
            """By the cache, which also shows what workers compile. They are done by the first result."""
            while not begun.wait(_GLANCE_SECONDS):
                if (count := cached_kernels() - kernels_before) > 0:
                    bar.update(task_id, description=f"{description} (compiled {counted(count, 'kernel')})")
                    if not self._explained:
                        self._explained = True
                        console.print(_COMPILING)

        def advance(finished: int, share: float) -> None:
            nonlocal logged
            begun.set()
            bar.update(task_id, description=description, advance=share, units=task.fields["units"] + finished)
            if bar.disable and time.monotonic() - logged > _LOG_INTERVAL_SECONDS and task.time_remaining:
                logged = time.monotonic()
                left = duration(task.time_remaining)
                console.print(f"{description}: {task.fields['units']:,} of {units:,}, about {left} left")

        with bar:
            threading.Thread(target=show_compiling, daemon=True).start()
            try:
                yield advance
            finally:
                begun.set()
        computed = f"{units - stored_units:,} computed in {duration(time.monotonic() - start)}"
        stored = f", {stored_units:,} already stored" * bool(stored_units)
        kernels = cached_kernels() - kernels_before
        compiled = f", with {counted(kernels, 'kernel')} compiled" * (kernels > 0 and units > stored_units)
        if units:
            console.print(f"{description}: {computed}{compiled}{stored}")


class ProgressOnly(TerminalObserver):
    """For a run whose inputs are not the user's."""

    def input_summary(self, title: str, statements: Mapping[str, str]) -> None:
        pass
