"""Measure the scan's false candidates, its power, and how well it names the site."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from studies.sweep_scan import measure
from studies.sweep_scan.peers import isafe_distances
from studies.sweep_scan.scenarios import ALONE, MAIN, NEUTRAL, OTHERS

PARTS = ("neutral", "main", "others", "false-share")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=Path("build/scan-study"), help="also keeps the simulations"
    )
    parser.add_argument("--seed", type=int, default=1_000_000)
    parser.add_argument(
        "--runs", type=int, default=48, help="sweeps in a main setting, and half in the others"
    )
    parser.add_argument("--only", choices=PARTS, nargs="*", default=PARTS)
    parser.add_argument("--isafe", metavar="COMMAND", help="also run iSAFE, on the sweeps that stand alone")
    options = parser.parse_args()
    folder, seed = options.output / "simulations", options.seed
    folder.mkdir(parents=True, exist_ok=True)

    def report(name: str, rows: dict[str, dict[str, float]]) -> None:
        table = pd.DataFrame.from_dict(rows, orient="index")
        table.to_csv(options.output / f"{name}.tsv", sep="\t", float_format="%.3g")
        print(f"\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)

    for part, settings, runs in (("main", MAIN, options.runs), ("others", OTHERS, options.runs // 2)):
        if part in options.only:
            sweeps = {name: measure.sweeps(each, folder, seed, runs) for name, each in settings.items()}
            pd.concat(sweeps, names=["setting", None]).to_csv(options.output / f"{part}-sweeps.tsv", sep="\t")
            report(part, {name: measure.summary(rows) for name, rows in sweeps.items()})
    if "neutral" in options.only:
        report(
            "neutral", {name: measure.false_candidates(each, folder, seed) for name, each in NEUTRAL.items()}
        )
    if "false-share" in options.only:
        found = measure.sweeps_apart(MAIN["under way"], folder, seed)
        report("false-share", {"under way": dict(found[["candidates", "false"]].sum())})
    if options.isafe:
        ours = measure.sweeps(ALONE, folder, seed, options.runs)
        theirs = isafe_distances(options.isafe, ALONE, folder, seed, len(ours))
        rows = {"ours": (ours["top site"], ours.distance_bp.fillna(np.inf)), "iSAFE": (theirs == 0, theirs)}
        report(
            "isafe",
            {
                name: {
                    "sweeps": len(top),
                    "top site": top.sum(),
                    "within 100 kb": (distance <= ALONE.near_bp).sum(),
                }
                for name, (top, distance) in rows.items()
            },
        )


if __name__ == "__main__":
    main()
