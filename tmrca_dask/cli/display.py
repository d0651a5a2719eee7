"""Results, plans and statuses, as text for the terminal."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from tmrca_dask.core import storage

if TYPE_CHECKING:
    from tmrca_dask.engine.plan import Plan
    from tmrca_dask.engine.status import AnalysisStatus
    from tmrca_dask.spec.job import Job

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_WIDTH = 10_000


def plain(text: str) -> str:
    """Without credentials, and without characters that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("?", storage.redact(text))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def say(text: str) -> None:
    print(plain(text), flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _LOG_WIDTH
    )
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n", flush=True)


def show_statements(title: str, statements: Mapping[str, str]) -> None:
    width = max(map(len, statements), default=0)
    say("\n".join([title, *(f"  {topic:{width}}  {text}" for topic, text in statements.items())]))


def show_results(job: "Job") -> None:
    from tmrca_dask.analyses.registry import analysis_type
    from tmrca_dask.results.paths import OutputPaths
    from tmrca_dask.results.provenance import read_provenance
    from tmrca_dask.results.tables import table_reader

    paths = OutputPaths(job.output)
    for name, params in job.analyses.items():
        summary = analysis_type(params.kind).summary(table_reader(paths, name))
        provenance = read_provenance(paths.provenance(name))
        say(f"\n{name}: {paths.folder(name)}")
        if summary.rows:
            show_table(summary.header, summary.rows)
        for note in dict.fromkeys([*summary.notes, *(provenance.notes if provenance else ())]):
            say(note)


def show_plan(plan: "Plan") -> None:
    if plan.understood:
        show_statements("Inputs", plan.understood)
    if plan.import_bytes:
        cost = duration(plan.import_cpu_seconds)
        say(f"Import: {plan.import_bytes / 1e6:,.1f} MB to read, about {cost} of CPU")
    rows = [
        (
            name,
            f"{part.stored_units:,}",
            "about " * part.rough + f"{part.pending_units:,}",
            duration(part.cpu_seconds),
            f"{part.memory_bytes / 1e6:,.0f} MB",
            "; ".join(f"{reason} ({count:,})" for reason, count in part.reasons.items()),
        )
        for name, part in plan.analyses.items()
    ]
    show_table(("analysis", "units done", "to do", "CPU time", "memory per unit", "why"), rows)
    say(f"Estimated cost: {duration(plan.cpu_seconds)} of CPU ({plan.cpu_seconds / 3600:.2g} core-hours)")
    if plan.job_script:
        say(f"\nEach worker's job script:\n{plan.job_script}")


def show_status(statuses: Mapping[str, "AnalysisStatus"]) -> None:
    rows = [
        (
            name,
            stage_name,
            *(f"{count:,}" for count in (stage.done, stage.skipped, stage.failed, stage.to_do)),
        )
        for name, status in statuses.items()
        for stage_name, stage in status.stages.items()
    ]
    if rows:
        show_table(("analysis", "stage", "done", "skipped", "failed", "to do"), rows)
    for name, status in statuses.items():
        say(f"{name}: {_state(status)}")


def _state(status: "AnalysisStatus") -> str:
    if not status.started:
        return "not started."
    if status.outdated:
        return "the job has changed since its last run. `tmrca plan` shows what would be computed."
    if not status.collected:
        return "unfinished. Its tables are not yet those of this run."
    return "finished, with failures." if status.failed_units else "complete."


def show_failures(statuses: Mapping[str, "AnalysisStatus"], *, verbose: bool) -> None:
    for name, status in statuses.items():
        if not status.failed_units:
            continue
        lines = [f"\n{name}: {status.failed_units:,} failed. The next run tries only these again."]
        for failure in status.failures:
            lines.append(f"  {failure.unit}: {failure.reason}" + f"\n{failure.traceback}" * verbose)
        if unlisted := status.failed_units - len(status.failures):
            lines.append(f"  and {unlisted:,} more")
        print(plain("\n".join(lines)), file=sys.stderr)
