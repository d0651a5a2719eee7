"""Lays out the analyses' findings and sections, what they read, and their provenance."""

import base64
import hashlib
import json
import logging
import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import jinja2
import pyarrow as pa
import yaml

from tmrca_dask.analyses.section import Block, Chart, ContigTrack, Section, TableView, has_table
from tmrca_dask.core import storage
from tmrca_dask.report import figures, packing
from tmrca_dask.report.evidence import PackedEvidence
from tmrca_dask.report.fields import QUOTABLE, UNSOUND
from tmrca_dask.report.tables import PRINTED_ROWS, PackedTable, undeclared_view
from tmrca_dask.report.tracks import NEIGHBOURS, PackedTrack
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.stored import StoredResults, open_results

LIMIT_BYTES = 9_800_000
_FIGURES_SHARE = 0.7
_SCRIPTS = ("vendor/dataTables.min.js", "vendor/echarts.common.min.js", "page.js")
_LISTED_VALUES = 100
_JOB_CHARACTERS = 20_000
_log = logging.getLogger(__name__)


@dataclass
class _Part:
    """One analysis's share of the page."""

    name: str
    results: StoredResults | None
    caveat: str
    section: Section | None = None
    blocks: list[tuple[str, Any, Any]] = field(default_factory=list)
    """Each one's kind, the block, and what was made of it."""
    folded: list[PackedTable] = field(default_factory=list)
    evidence: dict[str, PackedEvidence] = field(default_factory=dict)
    """By table."""
    faults: list[str] = field(default_factory=list)

    def fill(self, results: StoredResults) -> None:
        with self._apart("Its figures and findings"):
            self.section = figures.section_of(results)
        section = self.section or Section("", (), (), "", ())
        stored = [name.removesuffix(".parquet") for name in results.provenance.files if ".parquet" in name]
        undeclared = [
            undeclared_view(name, section.flags(name)) for name in stored if name not in section.views
        ]
        for block in (*section.blocks, *undeclared):
            with self._apart(f"“{block.title}”"):
                self._add(results, section, block)
            # Arrow would keep what it freed, which NumPy cannot use.
            pa.default_memory_pool().release_unused()

    def _add(self, results: StoredResults, section: Section, block: Block) -> None:
        made: Any = None
        if isinstance(block, Chart):
            made = figures.PackedChart(block)
        elif isinstance(block, TableView | ContigTrack):
            if not has_table(results, block.table):
                return
            made = (
                PackedTable(results, block)
                if isinstance(block, TableView)
                else PackedTrack(results, block, section.flags(block.table))
            )
        if isinstance(block, TableView) and block.folded:
            self.folded.append(made)
        else:
            self.blocks.append((type(block).__name__, block, made))
        if isinstance(block, TableView) and block.evidence:
            self.evidence[made.id] = PackedEvidence(made)

    @contextmanager
    def _apart(self, what: str) -> Iterator[None]:
        """So that a fault costs one block, and never the page."""
        try:
            yield
        except Exception as error:
            text = storage.redact(f"{what} could not be drawn ({type(error).__name__}: {error}).")
            self.faults.append(f"{text} The result tables do not depend on this page.")
            verbose = _log.isEnabledFor(logging.DEBUG)
            _log.warning("The report, under %s: %s", self.name, text, exc_info=verbose)

    @property
    def packed(self) -> list[Any]:
        return [*(made for _, _, made in self.blocks if made), *self.folded, *self.evidence.values()]

    @property
    def alerts(self) -> list[str]:
        if not self.results:
            return ["This analysis has no finished results. Run the job again."]
        failed = sum(stage.failed for stage in self.results.provenance.stages)
        incomplete = (
            f"These results are incomplete: {failed:,} of the units of work failed. "
            "“tmrca status” says why, and the next run tries only those again."
        )
        return [self.caveat] if self.caveat else [incomplete] * bool(failed)

    @property
    def inputs(self) -> dict[str, Any]:
        """The job's own keys, which its analyses share."""
        assert self.results
        job = {key: value for key, value in self.results.job.items() if key != "analyses"}
        # Left at their defaults these ask for nothing, yet would read as facts about the data.
        doubts = {rate: factor for rate, factor in job.get("uncertainty", {}).items() if factor != 1}
        return job | {"phased": job.get("phased") or None, "uncertainty": doubts}


def publish(paths: OutputPaths, analyses: Sequence[str], caveats: Mapping[str, str] | None = None) -> None:
    """`caveats` says, by analysis, why its results may not be those that a reader expects."""
    parts = [_Part(name, open_results(paths, name), (caveats or {}).get(name, "")) for name in analyses]
    # A folder lists its analyses by name, and a job in the order in which they build on each other.
    order = [name for part in parts if part.results for name in part.results.job["analyses"]]
    parts.sort(key=lambda part: [*order, part.name].index(part.name))
    for part in parts:
        if part.results:
            part.fill(part.results)
    packed = [block for part in parts for block in part.packed]
    template = _template()
    page = _render(template, paths, parts, packed)
    if len(page) > LIMIT_BYTES:
        room = LIMIT_BYTES - len(page) + sum(block.size_bytes for block in packed)
        # A figure is whole or absent, so figures go only once they crowd out the tables.
        charts = [block for block in packed if isinstance(block, figures.PackedChart)]
        packing.fit(charts, int(room * _FIGURES_SHARE))
        room -= sum(chart.size_bytes for chart in charts)
        packing.fit([block for block in packed if block not in charts], room)
        page = _render(template, paths, parts, packed)
    storage.publish(paths.report, page)


def _render(
    template: jinja2.Template, paths: OutputPaths, parts: Sequence[_Part], packed: list[Any]
) -> bytes:
    output = storage.redact(paths.output)
    tables = [block for block in packed if isinstance(block, PackedTable)]
    atlas = {
        "command": f"tmrca draw {shlex.quote(output)}",
        "printedRows": PRINTED_ROWS,
        "quotable": QUOTABLE,
        "unsound": UNSOUND,
        "neighbours": NEIGHBOURS,
        "tables": [table.declaration(tables) for table in tables],
        "tracks": [block.declaration() for block in packed if isinstance(block, PackedTrack)],
    }
    data = {block.id: block.data for block in packed if not isinstance(block, figures.PackedChart)}
    return template.render(
        title=posixpath.basename(output),
        parts=parts,
        tables=tables,
        data={"atlas": packing.pack(atlas)} | data,
    ).encode()


def _settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each by its dotted key."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        elif value is not None:
            items = value if isinstance(value, list) else [value]
            shown = ", ".join(it if isinstance(it, str) else json.dumps(it) for it in items[:_LISTED_VALUES])
            more = len(items) - _LISTED_VALUES
            yield prefix + key, shown + f" and {more:,} more, which provenance.json lists" * (more > 0)


def _job_text(job: Mapping[str, Any]) -> str:
    """Empty for a job that would crowd out the results."""
    if len(json.dumps(job)) > _JOB_CHARACTERS:
        return ""
    return yaml.safe_dump(job, sort_keys=False, allow_unicode=True, width=110)


def _template() -> jinja2.Template:
    def read(name: str) -> str:
        return resources.files(__package__).joinpath("static", *name.split("/")).read_text("utf-8")

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "job": _job_text,
        "settings": _settings,
        "json": json.dumps,
        "commas": "{:,}".format,
    }
    scripts = list(map(read, _SCRIPTS))
    digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return environment.from_string(read("page.html"), {"read": read, "scripts": scripts, "digests": digests})
