"""Recombination along the genome, from one rate or from genetic maps."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.messages import counted, file_name, listed, problem
from tmrca_dask.genotypes.assembly import ELSEWHERE_BP, Assembly, ContigNames, build_of_x, pseudoautosomal
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Survey
from tmrca_dask.inputs.map_formats import (
    VOCABULARY,
    MapOptions,
    MapSteps,
    check_rate,
    find_columns,
    is_undecided,
    read_steps,
)
from tmrca_dask.inputs.rates import CM_PER_MB
from tmrca_dask.inputs.table import TextTable, read_table

_PEEK_BYTES = 1 << 16
_PART_OF_X = re.compile(r"[_.-]?(par[12]?|non[_-]?par)$", re.IGNORECASE)
_CONTIG_IN_NAME = re.compile(
    r"(?<![a-z])(?:chromosome|chrom|chr)[_.-]?(\d+[ablr]?|[xyzw]|[ivx]+)(?![a-z\d])", re.I
)
_RANGE_IN_NAME = re.compile(r"chr1([-_]|_?to_?)(chr)?(\d\d?|x)(?![a-z\d])", re.IGNORECASE)
_UNNAMED = ""
_MARKERS = 5000
_SHIFT_BP = 3_000_000
"""As far as one human build moves most sites from another."""
_MOST_OF_X_BP = 75_000_000
_FEMALE_X_RATE = 0.97 * CM_PER_MB


@dataclass(frozen=True, eq=False)
class MapWindow:
    """The map of one stretch of a contig."""

    positions: NDArray[np.int64]
    """The stretch's start, each of the map's positions within it, and its end."""
    distances: NDArray[np.float64]
    """Morgans from the start to each."""
    outside_rate: float
    """Morgans per base beyond the stretch: the contig's mean."""
    mapped_share: float = 1.0
    """How much of the stretch lies between the map's ends."""

    def morgans(self, positions: ArrayLike) -> NDArray[np.float64]:
        """The distance of each position from the stretch's start."""
        positions = np.asarray(positions)
        beyond = positions - np.clip(positions, self.positions[0], self.positions[-1])
        return np.interp(positions, self.positions, self.distances) + beyond * self.outside_rate

    @property
    def mean_rate(self) -> float:
        """Morgans per base. It is zero where the map is flat throughout."""
        return float(self.distances[-1] / (self.positions[-1] - self.positions[0]))

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.positions, self.distances, self.outside_rate)


class Recombination(ABC):
    @abstractmethod
    def window(self, contig: str, start: int, end: int) -> MapWindow:
        """Refuses a contig that has no map."""

    @abstractmethod
    def covers(self, contig: str) -> bool: ...

    @abstractmethod
    def check_against(self, genomes: Genomes) -> None:
        """Refuses what only the records give away."""

    @abstractmethod
    def input_summary(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class UniformRate(Recombination):
    rate: float

    def window(self, contig: str, start: int, end: int) -> MapWindow:
        end = max(end, start + 1)
        return MapWindow(np.array([start, end]), np.array([0.0, self.rate * (end - start)]), self.rate)

    def covers(self, contig: str) -> bool:
        return True

    def check_against(self, genomes: Genomes) -> None:
        pass

    def input_summary(self) -> Mapping[str, str]:
        return {"Recombination": f"a uniform {self.rate:.3g} per base ({self.rate / CM_PER_MB:.3g} cM/Mb)"}


class _ContigMap(NamedTuple):
    whole: MapWindow
    rows: int
    was_female: bool


class _MapFile:
    """One file. Its first rows give its format and, with its name, its contig; the rest is read on demand."""

    def __init__(self, url: str, pattern: str, options: MapOptions, *, alone: bool) -> None:
        self.url = url
        head = read_table(url, VOCABULARY, first_bytes=_PEEK_BYTES)
        self.layout = find_columns(head, options)
        if not options.format and is_undecided(head, self.layout):
            self.layout = find_columns(read_table(url, VOCABULARY), options)
        self.hint = "build 36" if self.layout.format == "decode2010" else head.preamble
        named = options.contig or _contig_in_name(url, pattern)
        self.only_contig: str | None = named or _UNNAMED
        if "contig" in self.layout.columns:
            first = next(iter(self._contigs_of(head)))
            is_named = named and ContigNames([named]).match(_PART_OF_X.sub("", first))
            self.only_contig = _PART_OF_X.sub("", first) if is_named and not alone else None

    @cached_property
    def contigs(self) -> dict[str, TextTable]:
        return self._contigs_of(read_table(self.url, VOCABULARY))

    def _contigs_of(self, table: TextTable) -> dict[str, TextTable]:
        if self.layout.first_row:
            table = table.select(np.arange(self.layout.first_row, len(table)))
        if "contig" not in self.layout.columns:
            return {self.only_contig or _UNNAMED: table}
        groups = table.groups(self.layout.columns["contig"])
        return {name: table.select(rows) if len(groups) > 1 else table for name, rows in groups.items()}


class GeneticMap(Recombination):
    """Beyond a map's ends and in its gaps, the rate is the mean over the rest of the contig."""

    def __init__(self, patterns: Sequence[str], survey: Survey, options: MapOptions | None = None) -> None:
        self._options = options or MapOptions()
        self._assembly = Assembly(survey.contigs, survey.build)
        self._source = listed(list(map(storage.redact, patterns)))
        urls = {url: pattern for pattern in patterns for url in storage.expand(pattern)}
        self._files = [_MapFile(*named, self._options, alone=len(urls) == 1) for named in urls.items()]
        self._maps: dict[str, _ContigMap] = {}
        # Headers may list contigs without records, so only the records show what a lone unnamed map is of.
        self._knows_contigs = self._files[0].only_contig != _UNNAMED
        for file in self._files:
            self._assembly.check_build(file.url, "recombination", self._options.build, file.hint)
            if file.only_contig == _UNNAMED and len(self._files) > 1:
                message = "neither its columns nor its name say which contig it maps."
                raise problem(file.url, f"{message} Put the contig in its name, as in map_chr2.txt.")

    def covers(self, contig: str) -> bool:
        return self._spelling(contig) is not None

    def window(self, contig: str, start: int, end: int) -> MapWindow:
        whole = self._map(contig).whole
        end = max(end, start + 1)
        first, last = np.searchsorted(whole.positions, [start + 1, end])
        positions = np.concatenate([[start], whole.positions[first:last], [end]])
        near = slice(max(first - 1, 0), last + 1)
        morgans = MapWindow(whole.positions[near], whole.distances[near], whole.outside_rate).morgans(
            positions
        )
        mapped_bp = max(min(end, whole.positions[-1]) - max(start, whole.positions[0]), 0)
        return MapWindow(
            positions, morgans - morgans[0], whole.outside_rate, float(mapped_bp / (end - start))
        )

    def check_against(self, genomes: Genomes) -> None:
        covered = [contig for contig in genomes.contigs if self.covers(contig)]
        if genomes.contigs and not covered:
            raise self._no_map(next(iter(genomes.contigs)))
        if _UNNAMED in self._index:
            if len(covered) > 1:
                raise InputError(
                    f"{self._source}: this map does not name its contig, and the genomes have "
                    f"{listed(covered)}. Say which it maps with `recombination.contig`, or give one file "
                    "for each, named as in map_chr2.txt."
                )
            self._maps, self._knows_contigs = {}, True
        if len(covered) == 1:
            self._map(covered[0])
        for contig in covered:
            if contig_key(contig) in self._maps:
                self._check_ids(contig, genomes)

    def _check_ids(self, contig: str, genomes: Genomes) -> None:
        """A PLINK map may name its markers, and then shows its build by where it puts them."""
        start, end = genomes.extent(contig)
        for file, table in self._tables(self._spelling(contig) or _UNNAMED):
            columns = file.layout.columns
            if "id" not in columns or "position" not in columns:
                continue
            positions = table.positions(columns["position"])
            near = np.flatnonzero((positions > start - _SHIFT_BP) & (positions < end + _SHIFT_BP))
            markers = table.select(near[:: len(near) // _MARKERS + 1])
            rows = {
                name: row for row, name in enumerate(markers.texts(columns["id"])) if name.startswith("rs")
            }
            stated = markers.positions(columns["position"])
            found = {name: position for name, _, position in genomes.locate_ids(list(rows))}
            moved = [name for name, at in found.items() if abs(at - stated[rows[name]]) > ELSEWHERE_BP]
            if 2 * len(moved) > len(found):
                name = moved[0]
                raise markers.problem(
                    rows[name],
                    f"it puts {name} at {stated[rows[name]]:,}, but the genomes have it at {found[name]:,}. "
                    "The map is of another build: use one of theirs.",
                )

    def input_summary(self) -> Mapping[str, str]:
        formats = sorted({file.layout.format for file in self._files})
        text = f"{listed([file_name(file.url) for file in self._files], 2)}: {' and '.join(formats)} format"
        rates = [
            f"{contig} averages {found.whole.mean_rate / CM_PER_MB:.3g} cM/Mb over "
            f"{counted(found.rows, 'row')} from {found.whole.positions[0]:,} to "
            f"{found.whole.positions[-1]:,}"
            for contig, found in self._maps.items()
        ]
        if len(rates) > 2:
            morgans = sum(found.whole.distances[-1] for found in self._maps.values())
            bases = sum(np.ptp(found.whole.positions) for found in self._maps.values())
            text += f"; {len(rates):,} contigs average {morgans / bases / CM_PER_MB:.3g} cM/Mb"
        elif rates:
            text += "".join(f"; contig {rate}" for rate in rates)
        if any(found.was_female for found in self._maps.values()):
            text += (
                ". The map of X is that of females, so it is scaled by two thirds outside the "
                "pseudoautosomal regions (`x_map: sex_averaged` keeps it as it is)"
            )
        return {"Genetic map": text}

    @cached_property
    def _index(self) -> dict[str, list[_MapFile]]:
        """The files that hold each contig, by `contig_key`."""
        index: dict[str, list[_MapFile]] = {}
        for file in self._files:
            names = file.contigs if file.only_contig is None else [file.only_contig]
            for key in dict.fromkeys(map(_whole_contig, names)):
                index.setdefault(key, []).append(file)
        return index

    @cached_property
    def _names(self) -> ContigNames:
        return ContigNames(self._index)

    def _spelling(self, contig: str) -> str | None:
        return _UNNAMED if _UNNAMED in self._index else self._assembly.spelling(contig, self._names)

    def _map(self, contig: str) -> _ContigMap:
        if contig_key(contig) not in self._maps:
            key = self._spelling(contig)
            if key is None:
                raise self._no_map(contig)
            self._maps[contig_key(contig)] = self._load(contig, key)
        return self._maps[contig_key(contig)]

    def _no_map(self, contig: str) -> InputError:
        return InputError(
            f"{self._source}: there is no map of contig {contig}, only of {listed(list(self._index))}. "
            "Add its map, or use a uniform `recombination.rate`."
        )

    def _tables(self, key: str) -> list[tuple[_MapFile, TextTable]]:
        return [
            (file, table)
            for file in self._index[key]
            for name, table in file.contigs.items()
            if _whole_contig(name) == key
        ]

    def _load(self, contig: str, key: str) -> _ContigMap:
        tables = self._tables(key)
        pieces = sorted(
            ((self._read(file, table, contig), file.url) for file, table in tables),
            key=lambda piece: piece[0].positions[0],
        )
        for (before, before_url), (after, url) in pairwise(pieces):
            if after.positions[0] < before.positions[-1]:
                message = f"it maps the same part of contig {contig} as {file_name(before_url)}."
                raise problem(url, f"{message} Name only one map for each contig.")
        positions = np.concatenate([steps.positions for steps, _ in pieces])
        morgans = np.concatenate([np.append(steps.morgans, np.nan) for steps, _ in pieces])[:-1]
        mean_rate = MapSteps(positions, morgans).mean_rate
        morgans = np.where(np.isnan(morgans), np.diff(positions) * mean_rate, morgans)
        if self._knows_contigs and not self._options.build:
            self._assembly.check_reach(pieces[-1][1], "recombination", contig, positions[0], positions[-1])
        female = self._female_share(contig, positions, morgans)
        morgans = morgans * (1 - female / 3)
        mean_rate = MapSteps(positions, morgans).mean_rate if female.any() else mean_rate
        whole = MapWindow(positions, np.append(0.0, np.cumsum(morgans)), mean_rate)
        return _ContigMap(whole, sum(len(table) for _, table in tables), bool(female.any()))

    def _female_share(self, contig: str, positions: np.ndarray, morgans: np.ndarray) -> np.ndarray:
        """The share of each step that has X's rate in females. X spends a third of its time in males.

        A human X has about 180 cM in females, and 120 for both sexes, outside its pseudoautosomal regions.
        """
        stated, build = self._options.x_map, self._assembly.build or build_of_x(positions[-1])
        both = pseudoautosomal(build, contig)
        if not (both or contig_key(contig) == "X") or stated == "sex_averaged":
            return np.zeros(len(morgans))
        length_bp = np.diff(positions)
        share = 1 - np.diff(both.bases_up_to(positions)) / np.maximum(length_bp, 1)
        is_whole = both and share @ length_bp > _MOST_OF_X_BP and not self._options.mean_rate
        return share * bool(stated or (is_whole and share @ morgans > _FEMALE_X_RATE * (share @ length_bp)))

    def _read(self, file: _MapFile, table: TextTable, contig: str) -> MapSteps:
        steps = read_steps(table, file.layout, self._options)
        if len(steps.positions) < 2:
            raise table.problem(0, f"a map needs two positions or more, and contig {contig} has one.")
        # The last bin of a map in bins may overhang the contig.
        binned = "position" not in file.layout.columns or file.layout.unit is None
        if self._knows_contigs:
            self._assembly.check_end(file.url, table.lines[-1], contig, steps.positions[-2 if binned else -1])
        check_rate(file.url, contig, steps.mean_rate, file.layout, self._options)
        if self._options.mean_rate and file.layout.unit:
            return MapSteps(steps.positions, steps.morgans * (self._options.mean_rate / steps.mean_rate))
        return steps


def _whole_contig(name: str) -> str:
    """Maps of X often come in three parts, such as `X_par1`."""
    return contig_key(_PART_OF_X.sub("", name))


def _contig_in_name(url: str, pattern: str) -> str | None:
    """What follows `chr` in the file's name, else whatever a glob's one `*` stood for."""
    if _RANGE_IN_NAME.search(file_name(url)):
        return None
    if found := _CONTIG_IN_NAME.findall(file_name(url)):
        return str(found[-1]) if len(set(found)) == 1 else None
    before, star, after = pattern.partition("*")
    if star and url.startswith(before) and url.endswith(after):
        return url[len(before) : len(url) - len(after)]
    return None
