"""Random genotypes, and a record of the tasks that an import runs."""

from pathlib import Path

import numpy as np

from tests.support.vcf import uncovered
from tmrca_dask.core.tasks import serial_map


def random_calls(sites=900, samples=7, seed=0, spacing_bp=2000):
    rng = np.random.default_rng(seed)
    position = np.cumsum(rng.integers(1, 2 * spacing_bp, sites))
    return position, (rng.random((sites, 2 * samples)) < 0.3).astype(np.int8)


def to_bcf(path, mode="wb"):
    import cyvcf2

    reader = cyvcf2.VCF(str(path))
    writer = cyvcf2.Writer(f"{path}.bcf", reader, mode=mode)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return Path(f"{path}.bcf")


def read_all(genomes, contig="1"):
    usable = [number for number, name in enumerate(genomes.samples) if name not in genomes.polyploids]
    return genomes.read(contig, 0, 2**40, np.array(usable, int))


def content(genomes):
    """All that an analysis can learn from them."""
    found = [genomes.samples]
    for contig in genomes.contigs:
        window, (start, end) = read_all(genomes, contig), genomes.extent(contig)
        arrays = (window.position, window.bases, window.ancestral, window.calls, window.unphased)
        found += [start, end, *(array.tolist() for array in arrays), window.called]
        found += [None if window.phase_set is None else window.phase_set.tolist()]
        found += [uncovered(genomes, contig, start, end), genomes.fingerprint(contig, start, end)]
    return found


class Tasks:
    """A task map that counts, and can die after some tasks."""

    def __init__(self, survive=None):
        self.descriptions, self.survive = [], survive

    def __call__(self, description, function, arguments):
        def counted(argument):
            if len(self.descriptions) == self.survive:
                raise KeyboardInterrupt
            self.descriptions.append(description)
            return function(argument)

        return serial_map(description, counted, arguments)
