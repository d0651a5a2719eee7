"""Measure where the scan puts sweeps, how well its candidates are dated, and its false candidates."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from studies.sweep_scan import measure
from studies.sweep_scan.scenarios import OTHERS, STANDARD

HELD_OUT_SEED = 1_000_000
"""The scan's settings were chosen on seeds below this."""
PARTS = ("dating", "neutral", "others")


def placement(sweeps: pd.DataFrame) -> dict[str, float]:
    shares = sweeps.reindex(columns=["found", "near", "exact", "site interval holds", "extra"]).mean()
    return {"runs": len(sweeps), **shares, "median kb": sweeps.get("distance_bp", pd.Series()).median() / 1e3}


def dating(sweeps: pd.DataFrame, prefix: str) -> dict[str, float]:
    error = sweeps[f"{prefix}error"]
    return {
        "holds": sweeps[f"{prefix}holds"].mean(),
        "bias": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "width": sweeps[f"{prefix}width"].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/scan-study"))
    parser.add_argument("--seed", type=int, help=f"default: {HELD_OUT_SEED:,}, or 1 with --fit")
    parser.add_argument("--runs", type=int, default=150, help="sweeps, and a fifth in each other setting")
    parser.add_argument("--neutral-mb", type=int, default=1_000, help="and a tenth in each other setting")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--fit", action="store_true", help="print the weights for choosing a site, and stop")
    options = parser.parse_args()
    if options.fit:
        print("WEIGHTS =", tuple(measure.fit_weights(options.seed or 1, options.runs // 2).round(2).tolist()))
        return
    seed = options.seed or HELD_OUT_SEED
    options.output.mkdir(parents=True, exist_ok=True)

    def report(name: str, title: str, rows: dict[str, dict[str, float]]) -> None:
        table = pd.DataFrame.from_dict(rows, orient="index")
        table.to_csv(options.output / f"{name}.tsv", sep="\t", float_format="%.4g")
        print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)

    if "dating" in options.only:
        sweeps = measure.scan_and_date(seed, options.runs, 2 * measure.BACKGROUND_MB)
        sweeps.to_csv(options.output / "sweeps.tsv", sep="\t", index=False, float_format="%.5g")
        groups = {
            "all": sweeps,
            **{f"advantage {value}": rows for value, rows in sweeps.groupby("advantage")},
        }
        report("placement", "The best candidate", {name: placement(rows) for name, rows in groups.items()})
        ages = {name: dating(rows, "") for name, rows in groups.items()}
        report("dating", "Its age, in log2", ages | {"at the true site": dating(sweeps, "known ")})
    if "neutral" in options.only:
        counts = measure.false_candidates(
            STANDARD, measure.neutral_genome(STANDARD, seed, options.neutral_mb)
        )
        report("neutral", "False candidates", {STANDARD.name: counts})
    if "others" in options.only:
        rows = {}
        for setting in OTHERS:
            genome = measure.neutral_genome(
                setting, seed, max(options.neutral_mb // 10, measure.BACKGROUND_MB)
            )
            sweeps = measure.locate(setting, genome, seed, options.runs // 5)
            rows[setting.name] = placement(sweeps) | measure.false_candidates(setting, genome)
        report("others", "Other settings", rows)


if __name__ == "__main__":
    main()
