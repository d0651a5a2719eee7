"""Random genotypes, and a record of the tasks that an import runs."""

import numpy as np

from tmrca_dask.core.tasks import serial_map


def random_calls(sites=900, samples=7, seed=0, spacing_bp=2000):
    rng = np.random.default_rng(seed)
    position = np.cumsum(rng.integers(1, 2 * spacing_bp, sites))
    return position, (rng.random((sites, 2 * samples)) < 0.3).astype(np.int8)


def read_all(genomes, contig="1"):
    return genomes.read(contig, 0, 2**40, np.arange(len(genomes.samples)))


def content(genomes):
    """All that an analysis can learn from them."""
    found = [genomes.samples]
    for contig in genomes.contigs:
        window, (start, end) = read_all(genomes, contig), genomes.extent(contig)
        arrays = (window.position, window.bases, window.ancestral, window.calls, window.unphased)
        found += [start, end, *(array.tolist() for array in arrays), window.called]
        found += [genomes.uncovered(contig, start, end), genomes.fingerprint(contig, start, end)]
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
