"""From the files that a job names to its genomes."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.core.messages import listed, quoted
from tmrca_dask.core.tasks import TaskMap, serial_map
from tmrca_dask.genotypes.assembly import ContigNames
from tmrca_dask.genotypes.builds import settle_build
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.parse.records import Header, Source
from tmrca_dask.genotypes.parse.stream import changed, concurrently
from tmrca_dask.genotypes.parse.vcf import open_vcf
from tmrca_dask.genotypes.store import assemble, prune, version2, whole
from tmrca_dask.genotypes.store.convert import Conversion, conversion_seconds, convert, plan_rows
from tmrca_dask.genotypes.store.handle import Store
from tmrca_dask.genotypes.store.index import ImportNeeded, Index, catalogue, load_or_scan
from tmrca_dask.genotypes.store.merge import MergedGenomes, are_single_genomes, merge_genomes
from tmrca_dask.genotypes.store.sidecar import VERSION
from tmrca_dask.genotypes.store.whole import WholeStore

__all__ = ["ImportNeeded", "Needs", "Survey", "import_store", "open_genomes", "prune_imports", "survey"]

_INDEX_SUFFIXES = (".tbi", ".csi", ".idx", ".gzi", ".md5")
_EVERYWHERE = Intervals(-1, 2**60)
_MARGIN_BP = 1_000_000
"""Around a region, records are counted but not imported: gaps are judged by the spacing near them."""


@dataclass(frozen=True)
class Needs:
    """What an analysis will read."""

    regions: Sequence[tuple[str, int, int]] = ()
    ids: Sequence[str] = ()
    id_flank_bp: int = 0
    everything: bool = False
    phase: bool = False

    @classmethod
    def whole(cls, contigs: Sequence[str] | None, *, phase: bool) -> "Needs":
        """These contigs, or else all."""
        return cls(
            [(contig, 0, MAX_POSITION) for contig in contigs or ()], everything=not contigs, phase=phase
        )

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            (*self.regions, *other.regions),
            (*self.ids, *other.ids),
            max(self.id_flank_bp, other.id_flank_bp),
            self.everything or other.everything,
            self.phase or other.phase,
        )


@dataclass(frozen=True)
class Survey:
    """What the files' headers say."""

    samples: tuple[str, ...]
    """Of all the files, sorted."""
    contigs: Mapping[str, int | None]
    """With their lengths, where given. Empty if any file does not declare its contigs."""
    size_bytes: int = 0
    build: str | None = None
    phased: bool = False
    sources: Sequence[Source | WholeStore] = ()

    @cached_property
    def record_count(self) -> int:
        """Exact for stores. For files, scaled up from a sample of each."""
        return sum(source.rough_records() for source in self.sources)


def survey(urls: Sequence[str], *, phased: bool = False, build: str | None = None) -> Survey:
    """Read the headers of these files, stores and globs, and refuse what they give away."""
    named = list(dict.fromkeys(url for pattern in urls for url in storage.expand(pattern)))
    # A glob such as chr*.vcf.gz* matches the indexes too.
    files = [url for url in named if not url.endswith(_INDEX_SUFFIXES)]
    if not files:
        raise InputError(f"{storage.redact(named[0])} is an index. Name the VCF or BCF beside it.")
    opened = concurrently(files[0], _open, files)
    build, lengths = settle_build([(source.url, header) for source, header in opened], build)
    return Survey(
        tuple(sorted({name for _, header in opened for name in header.samples})),
        lengths if all(header.contigs for _, header in opened) else {},
        sum(source.size_bytes for source, _ in opened),
        build,
        phased,
        [source for source, _ in opened],
    )


def _open(url: str) -> tuple[Source | WholeStore, Header]:
    system, path = storage.filesystem(url)
    try:
        info = system.info(path)
        source, header = whole.open_store(url) if info["type"] == "directory" else open_vcf(url, info)
    except PermissionError as error:
        raise InputError(f"{storage.redact(url)} can't be read: permission denied.") from error
    if not header.samples:
        raise InputError(
            f"{storage.redact(url)} has no samples, so no genotypes. Name the file that has them."
        )
    name, count = Counter(header.samples).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{storage.redact(url)} has {count} samples named {quoted(name)}. "
            "Rename them with `bcftools reheader -s`."
        )
    return source, header


def _to_import(survey: Survey, wholes_too: bool) -> list[Source]:
    """A store of ours is read in place, unless it must be joined with others."""
    wholes_too |= are_single_genomes([source.samples for source in survey.sources])
    return [
        source.as_source() if isinstance(source, WholeStore) else source
        for source in survey.sources
        if wholes_too or not isinstance(source, WholeStore)
    ]


def _merged(files: Sequence[Source], survey: Survey, run: TaskMap | None, cache_url: str) -> Sequence[Source]:
    if are_single_genomes([source.samples for source in survey.sources]):
        return [merge_genomes(files, survey.build, cache_url, run)]
    return files


def import_store(survey: Survey, store_url: str, run: TaskMap) -> Mapping[str, str]:
    """Write all the genomes as one VCF Zarr store, and say what it holds. Repeating it resumes."""
    sources = partial(_merged, _to_import(survey, wholes_too=True), survey, run)
    return whole.write_store(sources, survey.contigs, survey.build, store_url, run)


def prune_imports(surveys: Sequence[Survey], cache_url: str, *, dry_run: bool = False) -> int:
    """Remove the imports that none of these genomes would use. Returns the bytes freed."""
    in_use = {source.stamp for found in surveys for source in found.sources}
    for found in surveys:
        in_use |= prune.names_in_use(
            _to_import(found, wholes_too=False), storage.join(cache_url, f"v{VERSION}")
        )
    return prune.remove_unused(cache_url, in_use, dry_run)


def _restore(urls: Sequence[str], cache_url: str, number: int, key: str, row: int | None) -> None:
    """Import again, on whichever worker misses it, a row or else the catalog of one volume."""
    found = survey(urls)
    index = Index.open(
        _merged(_to_import(found, wholes_too=True), found, serial_map, cache_url)[0], cache_url, True
    )
    source, index.keys[number] = index.source, key
    if number >= len(index.volumes) or source.content_key(index.volumes[number]) != key:
        raise changed(source.url)
    url, volume = index.store_url(number), index.volumes[number]
    catalog = load_or_scan(source, volume, url, afresh=row is None)
    for task in plan_rows(url, source, volume, catalog, [] if row is None else [row]):
        convert(task)


def open_genomes(survey: Survey, needs: Needs, cache_url: str, run: TaskMap | None) -> Genomes:
    """Import what the cache lacks. Without `run`, write nothing, and raise `ImportNeeded` instead."""
    cache_url, epoch = storage.join(cache_url, f"v{VERSION}"), uuid.uuid4().hex
    regions = _by_contig(needs.regions)
    files = _merged(_to_import(survey, wholes_too=False), survey, run, cache_url)
    merged = (
        [source.url for source in survey.sources] if files and isinstance(files[0], MergedGenomes) else []
    )
    wholes = {
        source.opened(epoch): source
        for source in survey.sources
        if isinstance(source, WholeStore) and not merged
    }
    indexes = [Index.open(source, cache_url, write=run is not None) for source in files]
    catalogue(
        indexes, lambda index: _volumes_needed(index, regions, needs.everything or bool(needs.ids)), run
    )
    volumes = []
    for index in indexes:
        for number in sorted(index.catalogs):
            restore = partial(_restore, merged or [index.source.url], cache_url, number, index.keys[number])
            volumes.append((assemble.store_of(index, number, epoch, restore), index, number))
    stores = [*wholes, *(store for store, _, _ in volumes)]
    outlines = assemble.outline_contigs(stores, indexes, survey.contigs, survey.build)
    if not outlines:
        raise assemble.no_records(survey.sources[0].url)
    ordered = {
        contig: outlines[contig]
        for contig in sorted(outlines, key=lambda name: storage.natural_order(contig_key(name)))
    }
    genomes = Genomes(survey.samples, ordered, survey.phased)
    regions = _regions_needed(genomes, needs)
    imported = _rows_needed(genomes, regions)
    for store, own in wholes.items():
        own.verify(store, list(imported.get(store, ())), cache_url, write=run is not None)
    _import_rows([entry for entry in volumes if entry[0] in imported], imported, cache_url, run)
    rows = [(store, row) for store in imported for row in imported[store]]
    concurrently(cache_url, lambda pair: pair[0].summary(pair[1]), rows)
    if indexes and not needs.everything:
        for contig, outline in ordered.items():
            lacking = genomes.track(contig).lacking(imported) if contig in regions else _EVERYWHERE
            ordered[contig] = outline._replace(lacking=lacking)
    summary = assemble.summarise(imported, survey.samples, survey.phased)
    if merged:
        summary["Cohort"] = (
            f"{len(survey.samples):,} single genomes, joined. One with no record at a site has the reference "
            "allele there, or is missing if its file lists every base"
        )
    if earlier := [storage.redact(source.url) for source in survey.sources if version2.is_version2(source)]:
        summary["Earlier stores"] = f"{listed(earlier)}: {version2.CAVEAT}"
    polyploids = assemble.polyploid_samples(imported)
    return replace(genomes, summary=summary, epoch=epoch, regions=regions, polyploids=polyploids)


def _by_contig(regions: Sequence[tuple[str, int, int]]) -> dict[str, Intervals]:
    ranges = defaultdict(list)
    for contig, start, end in regions:
        ranges[contig].append((start, end))
    return {contig: Intervals(*np.array(found).T) for contig, found in ranges.items()}


def _volumes_needed(index: Index, regions: Mapping[str, Intervals], everything: bool) -> Sequence[int]:
    volumes = index.volumes
    if everything or not volumes[0].contig:
        return range(len(volumes))
    names = ContigNames(volume.contig for volume in volumes)
    here = [(names.match(contig), ranges) for contig, ranges in regions.items()]
    # A record out of place could be anywhere in a file that nothing has checked.
    if (len(names.names) > 1 or any(contig for contig, _ in here)) and not index.source.known_sorted():
        return range(len(volumes))
    chosen = [len(volumes) - 1]
    for number, (volume, following) in enumerate(pairwise(volumes)):
        near = volume.position - _MARGIN_BP, following.position + _MARGIN_BP
        if volume.contig != following.contig or any(
            contig == volume.contig and len(ranges.clip(*near)) for contig, ranges in here
        ):
            chosen.append(number)
    return chosen


def _regions_needed(genomes: Genomes, needs: Needs) -> dict[str, Intervals]:
    """By the genomes' own names for their contigs."""
    if needs.everything:
        return dict.fromkeys(genomes.outlines, _EVERYWHERE)
    flank, names = needs.id_flank_bp, ContigNames(genomes.outlines)
    around_ids = [(contig, at - 1 - flank, at + flank) for _, contig, at in genomes.locate_ids(needs.ids)]
    regions: dict[str, Intervals] = {}
    for name, ranges in _by_contig([*around_ids, *needs.regions]).items():
        if contig := names.match(name):
            regions[contig] = regions.get(contig, Intervals()) | ranges
    return regions


def _rows_needed(genomes: Genomes, regions: Mapping[str, Intervals]) -> assemble.Imported:
    imported: dict[Store, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for contig, ranges in regions.items():
        track = genomes.track(contig)
        for store, row in dict.fromkeys(rows[:2] for start, end in ranges for rows in track.rows(start, end)):
            imported[store][row].append(track.key)
    return dict(imported)


def _import_rows(
    volumes: Sequence[tuple[Store, Index, int]],
    imported: assemble.Imported,
    cache_url: str,
    run: TaskMap | None,
) -> None:
    tasks: list[Conversion] = []
    size_bytes = seconds = 0.0
    wanted = [(store, row) for store, _, _ in volumes for row in imported[store]]
    urls = [store.url for store, _, _ in volumes]
    files = dict(zip(urls, map(set, concurrently(cache_url, storage.list_files, urls)), strict=True))
    present = concurrently(cache_url, lambda pair: pair[0].has_row(pair[1], files[pair[0].url]), wanted)
    lacking = {pair for pair, found in zip(wanted, present, strict=True) if not found}
    for store, index, number in volumes:
        if rows := sorted(row for row in imported[store] if (store, row) in lacking):
            catalog = index.catalogs[number]
            tasks += plan_rows(store.url, index.source, index.volumes[number], catalog, rows)
            records = min(len(rows) * catalog.grid.row_records, catalog.records)
            size_bytes += index.size_bytes(number) * records / catalog.records
            seconds += conversion_seconds(records, len(catalog.samples))
    if tasks and run is None:
        raise ImportNeeded(round(size_bytes), seconds)
    if run and tasks:
        run("Importing genomes", convert, tasks)
