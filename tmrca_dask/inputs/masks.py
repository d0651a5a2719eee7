"""BED files, and which bases of each genome are callable."""

import glob
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.core.messages import counted, file_name, listed, problem, quoted
from tmrca_dask.core.text import SAMPLE
from tmrca_dask.genotypes.assembly import Assembly, ContigNames
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Survey
from tmrca_dask.inputs.cells import matches
from tmrca_dask.inputs.columns import CONTIG_NAMES, Vocabulary
from tmrca_dask.inputs.table import TextTable, read_table

_CACHE_BYTES = 500_000_000
"""For the masks of single genomes."""
_STATES = "CALLABLE|NO_COVERAGE|LOW_COVERAGE|HIGH_COVERAGE|EXCESSIVE_COVERAGE|POOR_MAPPING_QUALITY|REF_N"
"""GATK's CallableLoci and mosdepth list every base, with one of these in the fourth column."""

_VOCABULARY = Vocabulary(
    {
        "contig": [CONTIG_NAMES],
        "start": ["(chrom|chr|region|window)?(start|begin|from)(pos|position)?(bp)?"],
        "end": ["(chrom|chr|region|window)?(end|stop|to)(pos|position)?(bp)?"],
    },
    enough=lambda roles: "start" in roles and "end" in roles,
)


@dataclass(frozen=True)
class Bed:
    """A BED file's rows, unmerged and in the file's order."""

    rows: Mapping[str, NDArray[np.int64]]
    """The row numbers of each contig, spelled as in the file."""
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    table: TextTable
    """For any further columns, by `header`, `texts` and `numbers`, and for a `problem` with a row."""


def read_bed(url: str) -> Bed:
    table = read_table(url, _VOCABULARY)
    if table.rows[0].as_py().startswith((">", "@")):
        raise table.problem(0, "this is FASTA or an interval list. Give it as BED: contig, start and end.")
    if table.width < 3:
        raise table.problem(0, "a BED file has three columns or more: contig, start and end.")
    start, end = table.roles.get("start", 1), table.roles.get("end", 2)
    starts, ends = table.positions(start), table.positions(end)
    if (ends < starts).any():
        row = int(np.argmax(ends < starts))
        raise table.problem(row, f"the end, {ends[row]:,}, comes before the start, {starts[row]:,}.")
    return Bed(table.groups(table.roles.get("contig", min({0, 1, 2} - {start, end}))), starts, ends, table)


class _Regions:
    """The bases that one path or glob lists."""

    def __init__(
        self, pattern: str, urls: Sequence[str], assembly: Assembly, build: str | None, *, include: bool
    ) -> None:
        self.pattern = pattern
        self.by_contig: dict[str, Intervals] = {}
        for url in urls:
            assembly.check_build(url, "mask", build)
            bed = read_bed(url)
            kept = _rows_to_keep(bed, include)
            for contig, rows in bed.rows.items():
                last = rows[np.argmax(bed.ends[rows])]
                assembly.check_end(url, bed.table.lines[last], contig, bed.ends[last])
                rows = rows[kept[rows]]
                found = Intervals(bed.starts[rows], bed.ends[rows])
                if include and not build and len(found) > 1000:
                    assembly.check_reach(url, "mask", contig, found.starts[0], found.ends[-1])
                key = contig_key(contig)
                self.by_contig[key] = self.by_contig[key] | found if key in self.by_contig else found
        self.names = ContigNames(self.by_contig)
        self.size_bytes = 16 * sum(map(len, self.by_contig.values()))


def _rows_to_keep(bed: Bed, include: bool) -> NDArray[np.bool_]:
    if bed.table.width > 3 and matches(next(bed.table.blocks(1)).cells(3), _STATES)[0]:
        return matches(bed.table.cells(3), "CALLABLE") == include
    return np.ones(len(bed.starts), bool)


def _files_of(sample: str, path: str, samples: Sequence[str]) -> list[str]:
    """What a path with `{sample}` names. `{sample}*.bed` must not give s1 the files of s10."""
    if "/" in sample or sample in (".", "..") or glob.has_magic(sample):
        raise InputError(f"The sample name {quoted(sample)} cannot stand for {SAMPLE} in a path. Rename it.")
    pattern = path.replace(SAMPLE, sample)
    urls = storage.expand(pattern)
    if urls != [pattern]:
        longer = [name for name in samples if sample in name and name != sample]
        below = path[: path.index(SAMPLE)].rfind("/") + 1
        urls = [url for url in urls if not any(name in url[below:] for name in longer)]
    if not urls:
        raise problem(pattern, "it names only the files of other samples.")
    return urls


class Mask:
    """A base is callable if every `include` that names its contig lists it, and no `exclude` does.

    A contig that no `include` names has no callable bases. A path with `{sample}` is read when first used.
    """

    def __init__(
        self, include: Sequence[str], exclude: Sequence[str], survey: Survey, build: str | None
    ) -> None:
        self._include, self._exclude, self._build = tuple(include), tuple(exclude), build
        self._assembly = Assembly(survey.contigs, survey.build)
        self._shared: dict[str, Intervals] = {}
        self._regions: dict[tuple[str, bool], _Regions] = {}
        self._own: dict[str, Mask] = {}
        self._survey = survey
        self._spans: dict[str, tuple[int, int]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_own": {}}

    @property
    def given(self) -> bool:
        return bool(self._include or self._exclude)

    @property
    def has_include(self) -> bool:
        return bool(self._include)

    @property
    def per_sample(self) -> bool:
        return any(SAMPLE in path for path in (*self._include, *self._exclude))

    def callable(self, contig: str, start: int, end: int, sample: str | None = None) -> Intervals:
        """The callable bases of a range. Without `sample`, only the masks that all genomes share apply."""
        shared = self._whole(contig).clip(start, end)
        if sample is None or not self.per_sample:
            return shared
        return shared & self._of_sample(sample).callable(contig, start, end)

    def listed_ends(self) -> dict[str, int]:
        """The last base that the shared `include` lists on each contig, in its order."""
        included = (found for (_, includes), found in self._regions.items() if includes)
        return {
            name: int(bases.ends[-1])
            for found in included
            for name, bases in found.by_contig.items()
            if bases
        }

    def check_own(self, samples: Iterable[str]) -> None:
        """Reading each genome's masks early shows a bad one before anything is imported."""
        for sample in samples if self.per_sample else ():
            self._of_sample(sample)

    def check_against(self, genomes: Genomes) -> None:
        """Headers may list contigs that have no records, or none at all, so this looks at the records."""
        if self.given and genomes.contigs:
            self._spans = {contig: genomes.extent(contig) for contig in genomes.contigs}
            for mask in (self, *self._own.values()):
                mask._spans = self._spans
                mask._check(self._spans)

    def input_summary(self) -> Mapping[str, str]:
        if not self.given:
            return {"Mask": "none"}
        paths = [
            f"{verb} {listed([file_name(path) for path in paths], 3)}"
            for verb, paths in (("includes", self._include), ("excludes", self._exclude))
            if paths
        ]
        shares = [self._share()] if self._regions else []
        if self._own:
            sample, own = next(iter(self._own.items()))
            shares.append(f"each genome has its own, and for {sample} {own._share()}")
        return {"Mask": "; ".join([" and ".join(paths), *shares])}

    def _share(self) -> str:
        spans = self._spans or {name: (0, self._assembly.length(name) or 0) for name in self._named_contigs()}
        where = f"contig {next(iter(spans))}" if len(spans) == 1 else counted(len(spans), "contig")
        if not all(end > start for start, end in spans.values()):
            return f"it names {where}"
        bases = sum(self.callable(name, *span).total_bp for name, span in spans.items())
        total = sum(end - start for start, end in spans.values())
        doubt = " (so few: check that `include` and `exclude` are not swapped)" if bases < total / 4 else ""
        return (
            f"{bases / total:.1%} of the {total:,} bases that the genomes span on {where} are callable{doubt}"
        )

    def _named_contigs(self) -> list[str]:
        regions = self._regions.values()
        if not self._assembly.lengths:
            return list(dict.fromkeys(name for found in regions for name in found.by_contig))
        spelling = self._assembly.spelling
        return [
            name for name in self._assembly.lengths if any(spelling(name, found.names) for found in regions)
        ]

    def _read(self, sample: str | None = None) -> None:
        """The masks that all genomes share, or else those of one sample."""
        for paths, include in ((self._include, True), (self._exclude, False)):
            for path in paths:
                if (SAMPLE in path) == (sample is not None):
                    pattern = path.replace(SAMPLE, sample or "")
                    urls = _files_of(sample, path, self._survey.samples) if sample else storage.expand(path)
                    self._regions[path, include] = _Regions(
                        pattern, urls, self._assembly, self._build, include=include
                    )
        contigs = self._assembly.lengths or self._named_contigs()
        self._check(
            self._spans or {name: (0, self._assembly.length(name) or MAX_POSITION) for name in contigs}
        )

    def _check(self, spans: Mapping[str, tuple[int, int]]) -> None:
        regions = self._regions.values()
        for include in (True, False):
            alike = [found for (_, includes), found in self._regions.items() if includes == include]
            idle = [
                found
                for found in alike
                if not any(self._assembly.spelling(name, found.names) for name in spans)
            ]
            # A list of files, one for each contig, may well cover more than the genomes do.
            for found in idle:
                if len(idle) == len(alike) or len(found.by_contig) > 1:
                    raise problem(
                        found.pattern,
                        f"it names none of the genomes' contigs: it has {listed(list(found.by_contig))}, "
                        f"and they have {listed(list(spans))}. Use a mask of these contigs, or rename its "
                        "own.",
                    )
        if regions and not any(len(self.callable(name, *span)) for name, span in spans.items()):
            raise InputError(
                f"{listed([storage.redact(found.pattern) for found in regions])}: the mask leaves no base "
                "of the genomes. `include` lists the bases to use, and `exclude` those to leave out."
            )

    def _whole(self, contig: str) -> Intervals:
        if contig not in self._shared:
            included = list(self._listed(contig, include=True))
            nowhere = any(include for _, include in self._regions) and not included
            found = Intervals() if nowhere else reduce(and_, included or [Intervals(0, MAX_POSITION)])
            for excluded in self._listed(contig, include=False):
                found -= excluded
            self._shared[contig] = found
        return self._shared[contig]

    def _listed(self, contig: str, *, include: bool) -> Iterator[Intervals]:
        for (_, includes), regions in self._regions.items():
            if includes == include and (name := self._assembly.spelling(contig, regions.names)):
                yield regions.by_contig[name]

    def _of_sample(self, sample: str) -> "Mask":
        if sample not in self._own:
            own = Mask(self._include, self._exclude, self._survey, self._build)
            own._assembly, own._spans = self._assembly, self._spans
            own._read(sample)
            # Genomes are visited in cycles, which keeping the oldest serves better than keeping the latest.
            held = sum(found.size_bytes for mask in self._own.values() for found in mask._regions.values())
            if held > _CACHE_BYTES:
                self._own.popitem()
            self._own[sample] = own
        return self._own[sample]


def read_mask(
    include: Sequence[str], exclude: Sequence[str], survey: Survey, build: str | None = None
) -> Mask:
    """`build` is the masks' own, where the job states it."""
    mask = Mask(include, exclude, survey, build)
    mask._read()
    return mask
