"""A job's results as pandas, xarray and matplotlib objects."""

import posixpath
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from tmrca_dask.analyses.registry import analysis_function
from tmrca_dask.api.arguments import JobSource, PathLike, absolute, as_job
from tmrca_dask.api.report import Report
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, quoted, suggestion
from tmrca_dask.engine.job_record import last_job, moved
from tmrca_dask.engine.status import AnalysisStatus, analysis_status
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.stored import StoredResults, open_results
from tmrca_dask.spec.job import Job

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

FigureFormat = Literal["pdf", "svg", "png"]


class AnalysisResults:
    """The tables, arrays and figures of one entry under `analyses`."""

    def __init__(self, stored: StoredResults) -> None:
        self._stored = stored

    @property
    def provenance(self) -> Provenance:
        return self._stored.provenance

    @property
    def tables(self) -> list[str]:
        return self._files(".parquet")

    @property
    def datasets(self) -> list[str]:
        return self._files(".zarr")

    @property
    def figures(self) -> list[str]:
        from tmrca_dask.report.figures import charts_of

        return list(charts_of(self._stored))

    def table(self, name: str, columns: Sequence[str] | None = None, **equal: Any) -> "pd.DataFrame":
        """A table, or only the rows whose columns equal the keywords: `table("loci", group="NA12878")`."""
        import pyarrow.parquet as pq

        self._choose("table", name, self.tables)
        with self._stored.parquet(name) as file:
            for column in (*(columns or ()), *equal):
                self._choose(f"column of {name} named", column, file.schema_arrow.names)
        system, path = storage.filesystem(self._stored.paths.table(self._stored.name, name))
        filters = [(column, "==", value) for column, value in equal.items()] or None
        return pq.read_table(path, columns=columns, filters=filters, filesystem=system).to_pandas()

    def dataset(self, name: str) -> "xr.Dataset":
        """A Zarr store, whose arrays are read only as they are used."""
        import xarray as xr

        self._choose("dataset", name, self.datasets)
        return xr.open_dataset(self._stored.zarr_url(name), engine="zarr", consolidated=False)

    def draws(
        self, variant: str | None = None, population: str | None = None, replicate: int = 0
    ) -> "xr.Dataset":
        """One replicate's chains, by `chain` and `draw` as ArviZ takes them. For `allele_age`."""
        import xarray as xr

        self._choose("dataset", "draws", self.datasets)
        read = analysis_function(self.provenance.kind, "draws", "draws")
        chains = read(self._stored, variant, population, replicate)
        draws = xr.Dataset({name: (("chain", "draw"), values) for name, values in chains.items()})
        return draws.assign_coords({name: range(size) for name, size in draws.sizes.items()})

    def plot(self, name: str, figure: "Figure | None" = None, **choice: str) -> "Figure":
        """One of the report's figures. To show it in a window, pass `matplotlib.pyplot.figure()`.

        `haplotypes` and `traces` take a `variant` and a `population`.
        """
        from tmrca_dask.report.figures import charts_of, draw

        charts = charts_of(self._stored)
        self._choose("figure", name, list(charts))
        return draw(charts[name], figure, **choice)

    def plot_row(self, table: str, figure: "Figure | None" = None, **key: Any) -> "Figure":
        """The evidence behind one row: `plot_row("ages", variant="2:136608646:A", population="CEU")`."""
        from tmrca_dask.report.figures import draw
        from tmrca_dask.report.rows import row_chart

        return draw(row_chart(self._stored, table, key), figure)

    def __repr__(self) -> str:
        return (
            f"<{self.provenance.kind} {self._stored.name!r}: tables {self.tables}, datasets {self.datasets}>"
        )

    def _files(self, suffix: str) -> list[str]:
        return [name.removesuffix(suffix) for name in self.provenance.files if name.endswith(suffix)]

    def _choose(self, noun: str, name: str, known: Sequence[str]) -> None:
        if name not in known:
            raise InputError(
                f"{self._stored.name} has no {noun} {quoted(name)}.{suggestion(name, known)} "
                f"It has {listed(known, 60) or 'none'}."
            )


class Results(Mapping[str, AnalysisResults]):
    """Each finished analysis, by its name in the job."""

    def __init__(
        self, output: str, analyses: Sequence[str], job: Job | None = None, *, by_folder: bool = False
    ) -> None:
        self.output = output
        self._paths = OutputPaths(output)
        self._analyses = list(analyses)
        self._job, self._by_folder = job, by_folder
        found = (open_results(self._paths, name) for name in analyses)
        self._stored = {stored.name: stored for stored in found if stored}

    @property
    def report(self) -> str:
        """Where the report is: `report.html`, unless a file of your own has that name."""
        return self._paths.report

    @cached_property
    def status(self) -> dict[str, AnalysisStatus]:
        """Progress and failures, against the job. For a folder, that is the job that last ran into it."""
        if self._job is None:
            return {}
        # Somebody else's folder must not make us call the servers that it names.
        return {
            name: analysis_status(self._job, name, remote_inputs=not self._by_folder)
            for name in self._analyses
        }

    @property
    def left_over(self) -> list[str]:
        """Analyses in the folder that the job no longer has, as after a renaming. They still open by name."""
        return [name for name in analyses_in(self.output) or () if name not in self._analyses]

    @property
    def complete(self) -> bool:
        """Whether every analysis has results, of the job as it now stands, with no failed unit."""
        return all(name in self._stored and not self.caveat(name) for name in self._analyses)

    def caveat(self, name: str) -> str:
        """Why a finished analysis's results may not be those that the caller expects. Usually empty."""
        if (status := self.status.get(name)) and (status.outdated or not status.collected):
            cause = status.change or "a later run is unfinished"
            return f"{name}: these results are of an earlier form of the job: {cause}. Run it again."
        if failed := sum(stage.failed for stage in self._stored[name].provenance.stages):
            return f"{name}: these results lack {failed:,} failed units. Run the job again to retry them."
        return ""

    @property
    def caveats(self) -> dict[str, str]:
        return {name: caveat for name in self._stored if (caveat := self.caveat(name))}

    def write_report(self) -> str:
        Report(self._paths, self._analyses, self.caveats).write()
        return self.report

    def save_figures(self, folder: PathLike, file_format: FigureFormat = "pdf") -> list[str]:
        """Write each of the report's figures as ANALYSIS-FIGURE.FORMAT, and return their paths.

        Where a file of your own has that name, the figure's is numbered.
        """
        from tmrca_dask.report.figures import charts_of, render

        urls = []
        for name, stored in self._stored.items():
            for chart in charts_of(stored).values():
                stem = storage.join(absolute(folder), f"{name}-{chart.name}")
                urls.append(
                    storage.first_free(storage.numbered(stem, f".{file_format}"), b"tmrca-dask", 2**27)
                )
                storage.publish(urls[-1], render(chart, file_format))
        return urls

    def __getitem__(self, name: str) -> AnalysisResults:
        if name not in self._stored:
            if name in self.left_over and (stored := open_results(self._paths, name)):
                warnings.warn(f"{name}: the job no longer has this analysis.", stacklevel=2)
                return AnalysisResults(stored)
            raise KeyError(f"{quoted(name)} has no finished results. These have: {listed(list(self), 60)}")
        if caveat := self.caveat(name):
            warnings.warn(caveat, stacklevel=2)
        return AnalysisResults(self._stored[name])

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return f"<Results in {storage.redact(self.output)}: {', '.join(self)}>"


def load(source: JobSource) -> Results:
    """The results of a job, or those in an output folder. Its inputs need not be there."""
    if not isinstance(source, Job | Mapping) and (names := analyses_in(absolute(source))) is not None:
        results = _folder_results(absolute(source), names)
    else:
        job = as_job(source, check_files=False)
        results = Results(job.output, list(job.analyses), job)
    if not results:
        raise InputError(f"{storage.redact(results.output)} holds no finished results. Run the job first.")
    return results


def job_of(source: JobSource) -> Job:
    """A job, or the one that last ran into a folder."""
    if isinstance(source, Job | Mapping) or (names := analyses_in(output := absolute(source))) is None:
        return as_job(source, check_files=False)
    recorded = last_job(OutputPaths(output), names)
    if job := recorded and moved(recorded, output):
        return job
    raise InputError(f"{storage.redact(output)} is no job's output folder. Name the job's file.")


def _folder_results(output: str, names: list[str]) -> Results:
    recorded = last_job(OutputPaths(output), names)
    if recorded is None or not set(names) & set(recorded["analyses"]):
        return Results(output, names)
    current = [name for name in names if name in recorded["analyses"]]
    return Results(output, current, moved(recorded, output), by_folder=True)


def analyses_in(url: str) -> list[str] | None:
    """Those that have begun to run into an output folder. None unless it is a folder."""
    system, path = storage.filesystem(url)
    if not system.isdir(path):
        return None
    names = (
        posixpath.basename(entry["name"]) for entry in system.ls(path, detail=True) if entry["type"] != "file"
    )
    paths = OutputPaths(url)
    return sorted(
        name
        for name in names
        if read_provenance(paths.provenance(name)) or storage.exists(paths.roster(name))
    )
