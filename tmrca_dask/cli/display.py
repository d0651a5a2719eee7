"""Results, plans and statuses, as text for the terminal."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from tmrca_dask.core import storage

if TYPE_CHECKING:
    from tmrca_dask.engine.plan import Plan
    from tmrca_dask.engine.status import AnalysisStatus
    from tmrca_dask.spec.job import Job

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LABELLED = re.compile("(skipped|failed): ")
_LOG_WIDTH = 10_000
_GAP = 2


def plain(text: str) -> str:
    """Without credentials, and without characters that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("?", storage.redact(text))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def say(text: str) -> None:
    print(plain(text), flush=True)


def _width() -> int:
    """Logs and pipes get whole lines."""
    return (
        shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else _LOG_WIDTH
    )


def _wrapped(text: str, first: str = "", indent: int = 2) -> list[str]:
    """Broken only at spaces, so that variants, flags and paths stay whole."""
    lines = textwrap.wrap(
        plain(text),
        _width(),
        initial_indent=plain(first),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines or [plain(first).rstrip()]


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The last columns, where they do not fit, go under each row."""
    cells = [[" ".join(plain(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    fitting = max(sum(end - _GAP <= _width() for end in accumulate(width + _GAP for width in widths)), 1)
    lines = []
    for row in cells:
        lines.append((" " * _GAP).join(map(set_cell_size, row[:fitting], widths)).rstrip())
        if row is cells[0]:
            lines.append("─" * min(sum(widths[:fitting]) + _GAP * (fitting - 1), _width()))
        elif rest := [
            cell if _LABELLED.match(cell) else f"{name}: {cell}"
            for name, cell in zip(header[fitting:], row[fitting:], strict=True)
            if cell
        ]:
            lines += _wrapped("; ".join(rest), " " * 4, 6)
    print(*lines, sep="\n", flush=True)


def show_statements(title: str, statements: Mapping[str, str]) -> None:
    width = min(max(map(len, statements), default=0), _width() // 4)
    lines = [
        line
        for topic, text in statements.items()
        for line in _wrapped(text, f"  {topic:{width}}  ", width + 4)
    ]
    say("\n".join([title, *lines]))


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
            say("\n".join(_wrapped(note)))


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
        say("\n".join(_wrapped(f"{name}: {status.state}")))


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
