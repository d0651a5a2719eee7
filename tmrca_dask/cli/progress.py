"""A run as it goes: a bar with the time left on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from tmrca_dask.cli.display import duration, plain, show_statements
from tmrca_dask.engine.observer import Advance, Observer

_LOG_INTERVAL_SECONDS = 30
# Batches end up to a minute apart, so a shorter memory would leave nothing to estimate from.
_SPEED_MEMORY_SECONDS = 600
_PATIENCE_SECONDS = 10
_SLOW_START = "No result yet. The first run after installing compiles its kernels, for about a minute."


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

        def explain() -> None:
            if not self._explained:
                self._explained = True
                console.print(_SLOW_START)

        impatience = threading.Timer(_PATIENCE_SECONDS, explain)

        def advance(finished: int, share: float) -> None:
            nonlocal logged
            impatience.cancel()
            bar.update(task_id, advance=share, units=task.fields["units"] + finished)
            if bar.disable and time.monotonic() - logged > _LOG_INTERVAL_SECONDS and task.time_remaining:
                logged = time.monotonic()
                left = duration(task.time_remaining)
                console.print(f"{description}: {task.fields['units']:,} of {units:,}, about {left} left")

        with bar:
            impatience.start()
            try:
                yield advance
            finally:
                impatience.cancel()
        computed = f"{units - stored_units:,} computed in {duration(time.monotonic() - start)}"
        stored = f", {stored_units:,} already stored" * bool(stored_units)
        if units:
            console.print(f"{description}: {computed}{stored}")
