"""Simulate alleles, and fit the default model's weights to them. Run it again to resume."""

import argparse
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path

import dask
import numpy as np
from distributed import Client
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from studies.allele_age.examples import simulate_examples, simulate_origins
from studies.allele_age.origin_examples import simulate_clades
from studies.allele_age.prior import SWEEP_SHARE
from studies.learning.trainer import fit_network
from tmrca_dask.analyses.allele_age.model import grouping, posterior
from tmrca_dask.analyses.allele_age.model.cloud import Cloud
from tmrca_dask.analyses.allele_age.model.posterior import (
    LEVELS,
    MEDIAN,
    OUTPUTS,
    QUANTITIES,
    QUESTIONS,
    Ensemble,
)
from tmrca_dask.core.network import Network

BATCH_ALLELES = 500
ALLELES_PER_RECURRENT = 16
ORIGIN_EPOCHS = 10
WIDTHS = (0.35, 3.0)
HELD_OUT_SHARE = 0.03
# Of each quantity's loss, and of each question's.
QUANTITY_WEIGHTS, QUESTION_WEIGHTS = np.array([1.0, 0.5, 0.5]), np.array([2.0, 0.5, 0.5, 0.5, 0.5])
Examples = Mapping[str, np.ndarray]
Simulate = Callable[[int, int, int], Examples]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=Path("results/allele-age-refit"), help="for the work so far"
    )
    parser.add_argument(
        "--output", type=Path, default=Path(posterior.__file__).parent, help="for the weights"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--alleles", type=int, default=176_000, help="for the ages; 0 leaves their weights alone"
    )
    parser.add_argument("--origin-alleles", type=int, default=8_000, help="for the origins; 0 likewise")
    parser.add_argument("--epochs", type=float, default=13)
    parser.add_argument("--networks", type=int, default=3, help="for phased data, and as many for unphased")
    parser.add_argument("--workers", type=int, default=2, help="threads on this machine")
    parser.add_argument("--scheduler", help="a Dask scheduler whose workers see this checkout and the folder")
    options = parser.parse_args(arguments)
    options.folder = options.folder.resolve() / f"seed-{options.seed}"
    options.folder.mkdir(parents=True, exist_ok=True)
    client = Client(options.scheduler) if options.scheduler else nullcontext()
    with client, threadpool_limits(1), dask.config.set(num_workers=options.workers):
        if options.alleles:
            np.savez_compressed(options.output / posterior.WEIGHTS, **_refit_ages(options))
        if options.origin_alleles:
            np.savez_compressed(options.output / grouping.WEIGHTS, **_refit_origins(options))


def _refit_ages(options: argparse.Namespace) -> Examples:
    paths = _batches(simulate_examples, "alleles", options.alleles, options)
    paths += _batches(simulate_origins, "origins", options.alleles // ALLELES_PER_RECURRENT, options)
    run = f"{options.alleles}-{options.epochs:g}"
    fits = {
        kind: [
            dask.delayed(_fit)(
                options.folder / f"{kind}-{run}-{index}.npz",
                paths,
                kind,
                options.epochs,
                (options.seed, index),
            )
            for index in range(options.networks)
        ]
        for kind in ("phased", "unphased")
    }
    arrays = {}
    for kind, networks in dask.compute(fits)[0].items():
        arrays |= _finish(networks, _read(paths, kind), kind).arrays(kind)
    return arrays


def _refit_origins(options: argparse.Namespace) -> Examples:
    examples = _joined(_batches(simulate_clades, "clades", options.origin_alleles, options))
    network = fit_network(
        examples["summaries"],
        1,
        lambda outputs, rows: expit(outputs) - examples["apart"][rows, None],
        np.random.default_rng(options.seed),
        hidden=(64, 64),
        epochs=ORIGIN_EPOCHS,
        decay=0.5,
    )
    return network.arrays("")


def _batches(simulate: Simulate, name: str, alleles: int, options: argparse.Namespace) -> list[Path]:
    size = min(BATCH_ALLELES, alleles)
    paths = [options.folder / f"{name}-{size}-{batch}.npz" for batch in range(alleles // size)]
    dask.compute(
        [
            dask.delayed(_simulate)(simulate, path, options.seed, batch, size)
            for batch, path in enumerate(paths)
        ]
    )
    return paths


def _simulate(simulate: Simulate, path: Path, seed: int, batch: int, alleles: int) -> None:
    if not path.exists():
        _save(path, simulate(seed, batch, alleles))


def _save(path: Path, arrays: Examples) -> None:
    np.savez(draft := path.with_suffix(".draft.npz"), **arrays)
    draft.replace(path)


def _joined(paths: list[Path]) -> dict[str, np.ndarray]:
    batches = [dict(np.load(path)) for path in paths]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _read(paths: list[Path], kind: str) -> Examples:
    found = _joined(paths)
    genotypes, haplotypes = found.pop("genotypes"), found.pop("haplotypes")
    found["summaries"] = np.hstack([genotypes, haplotypes]) if kind == "phased" else genotypes
    # A finished sweep has no summaries of haplotypes.
    whole = np.isfinite(found["summaries"]).all(axis=1)
    # Origins need phase. Their summary is the last of the genotypes'.
    whole &= (genotypes[:, -1] == 0) | (kind == "phased")
    return {name: values[whole] for name, values in found.items()}


def _held_out(examples: Examples) -> int:
    return int(HELD_OUT_SHARE * len(examples["sweep"])) + 2


def _fit(path: Path, batches: list[Path], kind: str, epochs: float, seed: tuple[int, int]) -> Network:
    if not path.exists():
        examples = _read(batches, kind)
        first = _held_out(examples)
        truths, answers = (
            np.stack([examples[n][first:] for n in names], 1) for names in (QUANTITIES, QUESTIONS)
        )
        network = fit_network(
            examples["summaries"][first:],
            OUTPUTS,
            lambda outputs, rows: loss_gradient(outputs, truths[rows], answers[rows]),
            np.random.default_rng(seed),
            hidden=(192, 128, 128, 128),
            epochs=epochs,
            decay=0.5,
            ridge=1.0,
        )
        _save(path, network.arrays(""))
    return Network.from_arrays(dict(np.load(path)), "")


def loss_gradient(outputs: np.ndarray, truths: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Of the pinball loss for each quantile whose truth exists, and the cross-entropy for each question."""
    quantiles = outputs[:, : -len(QUESTIONS)].reshape(len(outputs), len(QUANTITIES), -1)
    pinball = ((quantiles > truths[..., None]) - LEVELS) / np.sqrt(LEVELS * (1 - LEVELS))
    pinball *= (np.isfinite(truths) * QUANTITY_WEIGHTS)[..., None]
    # Errors count relative to the posterior's own width, or vague cases would take most of the effort.
    pinball /= np.clip(quantiles[:, 0, -3] - quantiles[:, 0, 2], *WIDTHS)[:, None, None]
    entropy = (expit(outputs[:, -len(QUESTIONS) :]) - answers) * QUESTION_WEIGHTS
    return np.hstack([pinball.reshape(len(outputs), -1), entropy])


def _finish(networks: list[Network], examples: Examples, kind: str) -> Ensemble:
    """Adds the measure of strangeness, and prints the errors on the simulations that were held out."""
    summaries, first = examples["summaries"], _held_out(examples)
    ensemble = Ensemble(
        networks, Cloud.of(summaries[:: len(summaries) // 50_000 + 1]), float(logit(SWEEP_SHARE))
    )
    quantiles = ensemble(summaries[:first]).quantiles
    for index, name in enumerate(QUANTITIES):
        for label, is_sweep in (("sweeps", 1), ("neutral", 0)):
            errors = (quantiles[:, index] - examples[name][:first, None]) / np.log(2)
            errors = errors[np.isfinite(errors[:, 0]) & (examples["sweep"][:first] == is_sweep)]
            if len(errors):
                rmse, held = (
                    np.sqrt(np.mean(errors[:, MEDIAN] ** 2)),
                    np.mean(errors[:, 1] * errors[:, -2] < 0),
                )
                print(f"{kind}, {label}, {name}: RMSE {rmse:.3f} in log2, coverage {held:.1%}")
    return ensemble


if __name__ == "__main__":
    main()
