"""Putting the runs of several stores in order, contig by contig, and saying what they hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.genotypes.builds import check_landmarks, check_length
from tmrca_dask.genotypes.parse.calls import MISSING_REASONS
from tmrca_dask.genotypes.parse.traits import Kind
from tmrca_dask.genotypes.store.handle import Store
from tmrca_dask.genotypes.store.index import Index, RecordSpan
from tmrca_dask.genotypes.store.memo import memo
from tmrca_dask.genotypes.store.rows import DUPLICATE, Totals, count_kinds, polyploid
from tmrca_dask.genotypes.store.tiling import Tiling
from tmrca_dask.genotypes.store.track import Outline

_RECORDS_TO_JUDGE_ALONE = 200
_LEFT_OUT = {
    Kind.FILTERED: "that fail a FILTER",
    Kind.INDEL: "of indels",
    Kind.MULTI_BASE: "of multi-base substitutions",
    Kind.SYMBOLIC: "of structural or symbolic alleles",
    DUPLICATE: "that repeat an earlier SNP",
    Kind.REFERENCE: "with no ALT allele",
}

Imported = Mapping[Store, Mapping[int, Sequence[str]]]
"""The rows that a job needs of each store, each with the keys of the contigs that it is needed for."""


def no_records(url: str) -> InputError:
    return InputError(f"{storage.redact(url)} has a header but no records. Check the command that made it.")


def store_of(
    index: Index, number: int, epoch: str, restore: Callable[[int | None], None] | None = None
) -> Store:
    url, catalog = index.store_url(number), index.catalogs[number]
    store = Store(url, index.source.url if catalog.grid.in_place else url, index.source.url, epoch, restore)
    memo.put((epoch, url, "catalog"), catalog)
    return store


def outline_contigs(
    stores: Sequence[Store], indexes: Sequence[Index], lengths: Mapping[str, int | None], build: str | None
) -> dict[str, Outline]:
    """In the order of the files. Refuses files that overlap, or that are not of the build."""
    runs: dict[str, list[tuple[RecordSpan, Store, int]]] = defaultdict(list)
    tilings: dict[str, Tiling] = defaultdict(Tiling)
    for store in stores:
        catalog = store.catalog()
        tilings[store.source_url] = Tiling.total(
            [tilings[store.source_url], *(run.tiling for run in catalog.runs)]
        )
        check_landmarks(store.source_url, catalog.landmarks, build)
        for number, run in enumerate(catalog.runs):
            runs[contig_key(run.contig)].append(
                (RecordSpan(run.contig, run.first, int(run.reach[-1])), store, number)
            )
    for url, tiling in tilings.items():
        tiling.check_ends(url)
    unread: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for index in indexes:
        for number, (volume, following) in enumerate(pairwise(index.volumes)):
            if number not in index.catalogs:
                unread[contig_key(volume.contig)].append(
                    (volume.position, following.position, index.source.url)
                )
    by_key = {contig_key(name): length for name, length in lengths.items()}
    outlines = {}
    for key, found in runs.items():
        found.sort(key=lambda entry: entry[0].first)
        contig = found[0][0].contig
        spans = [
            (run.first, store.catalog().runs[number].last, store.source_url) for run, store, number in found
        ]
        spans = sorted(spans + unread[key], key=lambda span: span[:2])
        for (_, last, url), (first, _, other_url) in pairwise(spans):
            if first <= last and url != other_url:
                raise InputError(
                    f"{storage.redact(url)} and {storage.redact(other_url)} overlap at {contig}:{first}. "
                    "Name one, or join regions with `bcftools concat -a`. Files may overlap only if each "
                    "holds a single genome, under a name of its own. Cohorts must be called together."
                )
        check_length(spans[-1][2], contig, spans[-1][1], by_key.get(key), build)
        last = max(run.last for run, _, _ in found)
        ordered = [(store, number) for _, store, number in found]
        tiling = Tiling.total(store.catalog().runs[number].tiling for store, number in ordered)
        if tiling.records < _RECORDS_TO_JUDGE_ALONE:
            tiling = tilings[spans[0][2]]
        outlines[contig] = Outline(
            contig,
            by_key.get(key),
            spans[0][0],
            last,
            ordered,
            [span[:2] for span in unread[key]],
            tiling,
            tiling.lists_every_base,
        )
    return outlines


def _stretches(imported: Imported) -> Iterable[tuple[Store, str, Totals]]:
    for store, rows in imported.items():
        for row, keys in rows.items():
            summary = store.summary(row)
            for key in keys:
                yield store, key, summary.stretches[key]


def polyploid_samples(imported: Imported) -> dict[str, str]:
    """Those with a call of over two alleles, each with the refusal that reading it gives."""
    places = {
        name: (store.source_url, name, place)
        for store, rows in reversed(list(imported.items()))
        for row in reversed(list(rows))
        for name, place in store.summary(row).polyploids.items()
    }
    return {name: str(polyploid(*places[name])) for name in sorted(places)}


def summarise(
    imported: Imported, samples: Sequence[str], all_phased: bool, *, must_have_calls: bool = True
) -> dict[str, str]:
    """Refuses records that have no genotypes at all."""
    kinds = np.zeros(DUPLICATE + 1, np.int64)
    edges: defaultdict[str, list[Any]] = defaultdict(list)
    made_missing = np.zeros(len(MISSING_REASONS), np.int64)
    heterozygous = unphased = with_calls = 0
    for _, key, stretch in _stretches(imported):
        kinds += stretch.kinds
        made_missing += stretch.made_missing
        edges[key] += stretch.edges
        heterozygous, unphased = heterozygous + stretch.heterozygous, unphased + stretch.unphased
        with_calls += stretch.records_with_calls
    for records in edges.values():
        position, kind, bases = zip(*sorted(records, key=lambda record: record[0]), strict=True)
        table = np.array(bases, bytes).view(np.uint8).reshape(len(bases), -1)
        kinds += count_kinds(np.array(position), np.array(kind, np.uint8), table)
    polyploids = polyploid_samples(imported)
    if polyploids and not with_calls:
        raise InputError(next(iter(polyploids.values())))
    if must_have_calls and kinds.sum() and not (with_calls or made_missing.any()):
        raise InputError(
            f"{storage.redact(next(iter(imported)).source_url)} has no called genotypes where the job "
            "needs them: FORMAT lacks GT, or every call is missing. Dosages and likelihoods are not read, "
            "so call genotypes first."
        )
    kept = int(kinds[Kind.SNP] + kinds[Kind.JOINED])
    summary = {"Sites": f"{counted(kept, 'SNP record')} kept of the {kinds.sum():,} imported"}
    if kinds[Kind.JOINED]:
        summary["Sites"] += f", {kinds[Kind.JOINED]:,} of them split into the SNPs that they join"
    if left_out := [f"{kinds[kind]:,} {reason}" for kind, reason in _LEFT_OUT.items() if kinds[kind]]:
        summary["Sites"] += f"; left out: {', '.join(left_out)}"
    if made_missing.any():
        reasons = zip(made_missing.tolist(), MISSING_REASONS, strict=True)
        summary["Calls"] = "taken as missing: " + ", ".join(
            f"{count:,} {why}" for count, why in reasons if count
        )
    if polyploids:
        summary["Polyploids"] = (
            f"calls of over two alleles are not kept, so no job can use {listed(sorted(polyploids))}"
        )
    if unphased:
        summary["Phase"] = f"{unphased:,} of {heterozygous:,} heterozygous calls are written without phase"
        summary["Phase"] += ": taken as phased, as the job declares" * all_phased
    partial = {store.source_url: len(samples) - len(store.catalog().samples) for store in imported}
    if lacking := [f"{storage.redact(url)} ({count:,})" for url, count in partial.items() if count]:
        summary["Absent samples"] = f"missing data in {listed(lacking)}"
    return summary
