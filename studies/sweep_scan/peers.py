"""iSAFE's top site on the same sweeps."""

import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from studies.sweep_scan.scenarios import Setting


def isafe_distances(command: str, setting: Setting, folder: Path, seed: int, runs: int) -> np.ndarray:
    """In bases, from each selected site."""
    distances = []
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, "sweep")
        for index in range(runs):
            site, arrays = setting.contig(folder, seed, index, True)
            np.savetxt(path, np.column_stack([arrays.sites.position, arrays.sites.alleles]), "%d", "\t")
            arguments = ["-f", "hap", "-i", str(path), "-o", str(path), "--IgnoreGaps", "--StatusOff"]
            subprocess.run([*shlex.split(command), *arguments], check=True, capture_output=True)
            scores = pd.read_table(f"{path}.iSAFE.out")
            distances.append(abs(scores.POS[scores.iSAFE.idxmax()] - site))
    return np.array(distances)
