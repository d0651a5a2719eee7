"""Simulate a cohort shaped like 1000 Genomes, as bgzipped VCFs with samples.tsv, map.txt and truth.tsv.

Each contig has one selected site, at which a few of the populations sweep. The default takes about two
CPU minutes.
"""

import argparse
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from isal import igzip

from tmrca_dask.simulate import Population, Scenario, Simulated, Sweep, simulate, write_inputs

MUTATION_RATE = Scenario().mutation_rate
SWEPT_SHARE = 0.2
SPLIT_GENERATIONS = 1_000
BGZF_BLOCK_BYTES = 65_280


def make(
    folder: Path,
    samples: int = 2_504,
    populations: int = 26,
    contigs: int = 10,
    contig_bp: int = 5_000_000,
    seed: int = 1,
) -> list[Path]:
    """The VCFs, in order. With the same seed, a cohort of fewer contigs is the start of a larger one."""
    sizes = [len(part) for part in np.array_split(np.arange(samples), populations)]

    def simulated() -> Iterator[tuple[str, Simulated]]:
        for contig in range(1, contigs + 1):
            random = np.random.default_rng([seed, contig])
            swept = random.permutation(populations) < max(1, round(SWEPT_SHARE * populations))
            members = tuple(
                Population(
                    f"P{index + 1:02d}",
                    2 * size,
                    Sweep(random.choice([0.02, 0.05]), random.uniform(0.4, 0.8)) if swept[index] else None,
                )
                for index, size in enumerate(sizes)
            )
            site = int(random.uniform(0.3, 0.7) * contig_bp)
            scenario = Scenario(members, contig_bp, site, split_generations=SPLIT_GENERATIONS)
            yield f"chr{contig}", simulate(scenario, int(random.integers(2**31)))

    write_inputs(folder, simulated(), {"cohort seed": seed})
    paths = [folder / f"chr{contig}.vcf.gz" for contig in range(1, contigs + 1)]
    for path in paths:
        bgzip(path)
    return paths


def bgzip(path: Path) -> None:
    """Recompress a gzip file in place as BGZF, whose blocks let workers share it."""
    draft = path.with_suffix(".partial")
    with igzip.open(path) as source, draft.open("wb") as target:
        while True:
            text = source.read(BGZF_BLOCK_BYTES)
            body = igzip.compress(text, 1)[10:] if text else b"\3" + bytes(9)
            target.write(b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0")
            target.write(struct.pack("<H", len(body) + 17) + body)
            if not text:
                break
    draft.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=2_504)
    parser.add_argument("--populations", type=int, default=26)
    parser.add_argument("--contigs", type=int, default=10)
    parser.add_argument("--contig-bp", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    paths = make(**vars(parser.parse_args()))
    print(f"Wrote {len(paths)} VCFs of {sum(path.stat().st_size for path in paths) / 1e6:,.0f} MB in all.")


if __name__ == "__main__":
    main()
