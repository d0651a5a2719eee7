"""Compiles kernels ahead of a run, by running a tiny job that calls the same ones.

`rehearsal.vcf.gz` is the 1.vcf.gz of
`tmrca simulate sweep --populations 2 --individuals 25 --length-bp 1000000 --advantage 0.05 --frequency 0.6`.
"""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from tmrca_dask.analyses.registry import params_types
from tmrca_dask.api.arguments import JobSource, as_job
from tmrca_dask.api.jobs import run
from tmrca_dask.engine.observer import Observer

_INDIVIDUALS = 25
_ENTRIES: dict[str, dict[str, Any]] = {
    "allele_age": {"variants": ["1:500000:G"], "populations": ["POP1"], "replicates": 1},
    "locus_tmrca": {"loci": {"length_bp": 2000, "gap_bp": 4000}, "populations": ["FEW"]},
    "sweep_scan": {"populations": ["POP1"], "min_score": 1},
}
_CHOICES = ("model", "within")
"""The keys that choose among an analysis's kernels."""


def compile_kernels(job: JobSource | None = None, *, observer: Observer | None = None) -> None:
    """Compile and cache the kernels that a job needs, or all of them, so that its run starts at once."""
    from tmrca_dask.api.spare_cores import compiling_ahead

    if job is None:
        entries = list(_every_entry())
    else:
        analyses = as_job(job, check_files=False).analyses.values()
        entries = [params.model_dump(include={"kind", *_CHOICES}, exclude_none=True) for params in analyses]
    with tempfile.TemporaryDirectory(prefix="tmrca-") as folder:
        samples = Path(folder, "samples.txt")
        samples.write_text(
            "".join(f"POP1_{index:05d} POP1\n" for index in range(_INDIVIDUALS))
            + "".join(f"POP2_{_INDIVIDUALS + index:05d} FEW\n" for index in range(2))
        )
        keys = {
            "genomes": Path(__file__).with_name("rehearsal.vcf.gz"),
            "samples": samples,
            "output": folder,
            "mutation_rate": 1e-8,
            "recombination": {"rate": 1e-8},
            "analyses": {" ".join(entry.values()): _ENTRIES[entry["kind"]] | entry for entry in entries},
        }
        rehearsal = as_job(keys)
        with compiling_ahead(rehearsal.analyses.values()):
            run(rehearsal, workers=0, observer=observer, report=False)


def _every_entry() -> Iterator[dict[str, str]]:
    for kind, params in params_types().items():
        fields = params.model_fields
        choices = {key: _words(fields[key].annotation) for key in _CHOICES if key in fields}
        for words in itertools.product(*choices.values()):
            entry = {"kind": kind, **dict(zip(choices, words, strict=True))}
            try:
                params.model_validate(_ENTRIES[kind] | entry)
            except ValueError:  # Not every model suits every kind of group.
                continue
            yield entry


def _words(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [word for inner in get_args(annotation) for word in _words(inner)]
