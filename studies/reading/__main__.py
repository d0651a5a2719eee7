"""Write simulated samples as pipelines leave them, and count what a job then finds in them."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studies.reading.species import Species
from tests.support import samples
from tests.support.samples import Sample

HELD_OUT_SEED = 1_000
"""The checks' thresholds were chosen on seeds below this."""
NOTHING = "nothing"

# For each way to write a sample: what a job should find, any of which will do, and how it is written.
FILES: dict[str, tuple[set[str], Callable[[Sample], Sample]]] = {
    "clean": ({NOTHING}, lambda sample: sample),
    "low depth": ({NOTHING}, lambda sample: samples.with_missing(samples.miscalled(sample, 0.1), 0.2)),
    "haploid": ({NOTHING}, samples.haploid),
    "inbred lines": ({"Inbred samples"}, lambda sample: sample.but(sample.calls[..., [0, 0]])),
    "merged genomes": (
        {"Merged files"},
        lambda sample: samples.merged_from(sample, range(1, sample.calls.shape[1])),
    ),
    "merged cohorts": (
        {"Merged files"},
        lambda sample: samples.merged_from(sample, [sample.calls.shape[1] // 2]),
    ),
    "pruned at 0.2": ({"THINNED", "COMMON_ONLY"}, lambda sample: samples.pruned(sample, 0.2)),
    "pruned at 0.8": ({"THINNED", "COMMON_ONLY"}, lambda sample: samples.pruned(sample, 0.8)),
    "frequency over 0.1": ({"COMMON_ONLY"}, lambda sample: samples.common(sample, 0.1)),
    "RAD tags": ({"UNKNOWN_COVERAGE"}, lambda sample: samples.in_targets(sample, 200, 2_000)[0]),
    "pseudo-haploid": ({"PSEUDO_HAPLOID"}, samples.pseudo_haploid),
}
_FINDINGS = {"Inbred samples", "Merged files", "Collapsed repeats", "Hybrids", "Diverged samples"}


def findings(sample: Sample) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        reading = samples.study_of(Path(folder), sample.of(slice(None))).reading
    return {limit.name for limit in reading.limits} | (reading.summary.keys() & _FINDINGS) or {NOTHING}


def outcomes(species: Species) -> Iterator[dict[str, Any]]:
    sample = species.sample()
    for name, (wanted, write) in FILES.items():
        written = write(sample)
        # One genome is not merged with any, and has no spectrum or linkage.
        if (species.genomes > 1 or name in ("clean", "low depth", "RAD tags")) and len(written.position):
            found = findings(written)
            yield species._asdict() | {
                "file": name,
                "sites": len(written.position),
                "found": ", ".join(sorted(found)),
                "right": bool(found & wanted),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--species", type=int, default=64)
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.species)
    rows = pd.DataFrame([row for seed in seeds for row in outcomes(Species.draw(seed))])
    print(rows[~rows["right"]].drop(columns="right").round(4).to_string(index=False), end="\n\n")
    rows["genomes"] = np.where(rows["genomes"] < 10, "under 10 genomes", "10 or more")
    counts = rows.groupby(["file", "genomes"], sort=False)["right"].agg(
        lambda right: f"{right.sum()} of {len(right)}"
    )
    print(counts.unstack().reindex(FILES).to_string())


if __name__ == "__main__":
    main()
