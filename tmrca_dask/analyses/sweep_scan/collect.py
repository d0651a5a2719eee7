"""The populations' scans as tables, with the notes that go with them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tmrca_dask.analyses.contract import Outcome, Output
from tmrca_dask.analyses.sweep_scan.model.detection import LEAST_CONTIG_CELLS
from tmrca_dask.analyses.sweep_scan.model.summaries import LEAST_HAPLOTYPES
from tmrca_dask.analyses.sweep_scan.model.window_scores import ENOUGH_CONTIG_WINDOWS, ENOUGH_WINDOWS
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import PopulationScan, site_columns
from tmrca_dask.analyses.sweep_scan.tables import CANDIDATE_SITES, CANDIDATES, POPULATIONS, SITES, WINDOWS
from tmrca_dask.core.messages import listed
from tmrca_dask.inputs.samples import ALL

_FEW_HAPLOTYPES = 40


class Scanned(NamedTuple):
    scans: Mapping[str, PopulationScan]
    """Of the populations that have every block."""
    blocks: Sequence[tuple[str, str, Outcome]]
    """Their scores, each with its population and contig."""
    failures: Mapping[str, str]


def write_tables(
    scanned: Scanned,
    params: SweepScanParams,
    references: Mapping[str, Sequence[str]],
    contigs: Sequence[str],
    output: Output,
) -> None:
    """`references` has every population, with those that it was compared with."""
    totals: dict[str, Counter[str]] = {name: Counter() for name in references}
    with output.table(SITES) as sites, output.table(WINDOWS) as windows:
        for population, contig, outcome in scanned.blocks:
            block, total = outcome.load(), totals[population]
            columns = scanned.scans[population].block_columns(contig, block)
            for writer, values in zip((sites, windows), columns, strict=True):
                writer.add_columns({"population": population, **values})
            total["haplotypes"] = max(total["haplotypes"], block["haplotypes"])
            total["scored_sites"] += len(block["position"])
            total["polarised_sites"] += int(block["polarised"].sum())

    order = {contig: index for index, contig in enumerate(contigs)}
    rows = [{"population": name, **row} for name, each in scanned.scans.items() for row in each.candidates]
    with output.table(CANDIDATES) as candidates, output.table(CANDIDATE_SITES) as sites:
        for row in sorted(rows, key=lambda row: (order[row["contig"]], row["position"])):
            if len(row["sites"]["position"]):
                sites.add_columns({"population": row["population"], **site_columns(row)})
            candidates.add_row({name: value for name, value in row.items() if name != "sites"})

    rows = []
    for name, others in references.items():
        row = {"population": name, "status": "done", "reference": ",".join(others) or None}
        row |= {"q_value": params.q_value, "min_score": params.min_score, **totals[name]}
        if scan := scanned.scans.get(name):
            row |= _scanned(scan, totals[name]["haplotypes"])
        if name in scanned.failures:
            row |= {"status": "failed", "reason": scanned.failures[name]}
        rows.append(row)
    with output.table(POPULATIONS) as writer:
        for row in rows:
            writer.add_row(row)
    for note in _notes(rows):
        output.note(note)


def _scanned(scan: PopulationScan, haplotypes: int) -> dict[str, Any]:
    design, window_scores = scan.scoring.design, scan.window_scores
    row: dict[str, Any] = {
        "unphased": design.unphased,
        "window_bp": scan.scoring.window_bp,
        "windows": window_scores.windows,
        "searched_bp": scan.search.cells * design.cell_bp,
        "candidates": len(scan.candidates),
        "small_genome": window_scores.is_small,
        "crowded_genome": window_scores.is_crowded,
    }
    if not scan.search.cells:
        row |= {"status": "skipped", "reason": too_little(scan, haplotypes)}
    return row


def too_little(scan: PopulationScan, haplotypes: int) -> str:
    """Why nothing was searched."""
    if 0 < haplotypes < LEAST_HAPLOTYPES:
        return f"The search for sweeps takes {LEAST_HAPLOTYPES} haplotypes or more."
    least_bp = LEAST_CONTIG_CELLS * scan.scoring.design.cell_bp
    return (
        f"Too few SNPs lie together. The search for sweeps takes a contig with {least_bp:,} callable bases, "
        f"in which {LEAST_HAPLOTYPES} haplotypes are mostly called."
    )


def _notes(populations: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    done, skipped, failed = (
        [row for row in populations if row["status"] == status] for status in ("done", "skipped", "failed")
    )
    if small := [row for row in done if row["small_genome"]]:
        yield (
            f"The genome is too small to standardise on{_among(small)}: that takes {ENOUGH_WINDOWS} windows, "
            f"with a contig of {ENOUGH_CONTIG_WINDOWS}. So `ihs` and `nsl` only rank its own sites. "
            "`q_value` allows for the size, but more of the genome would show weaker sweeps."
        )
    if crowded := [row for row in done if row["crowded_genome"]]:
        yield f"Long haplotypes fill so much of the genome{_among(crowded)} that they shrink `ihs` and `nsl`."
    if unphased := [row for row in done if row["unphased"]]:
        yield f"With no phase{_among(unphased)}, the statistics compare genotypes, and sites are less sure."
    if skipped:
        yield f"No sweep was sought{_among(skipped)}, so there are scores alone. {skipped[0]['reason']}"
    if failed:
        yield f"The scan failed{_among(failed)}, so candidates are missing: the `populations` table says why."
    if few := [row for row in done if row["haplotypes"] < _FEW_HAPLOTYPES]:
        yield f"With under {_FEW_HAPLOTYPES} haplotypes{_among(few)}, the scan misses more sweeps."


def _among(populations: Sequence[Mapping[str, Any]]) -> str:
    names = [row["population"] for row in populations]
    return "" if names == [ALL] else f" in {listed(names)}"
