"""One group's stored fit, read back for the tables."""

from functools import cached_property

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.locus_tmrca.model.comparison import GroupTimes
from tmrca_dask.analyses.locus_tmrca.model.linked import LinkedModel
from tmrca_dask.analyses.locus_tmrca.tasks.decoding import unpack_times

ENDS = ("", "_low", "_high")


class GroupFit:
    def __init__(self, stored: Result, loci: int) -> None:
        """`loci` is how many its set of chromosomes has."""
        self._stored, self._loci = stored, loci
        self.seen = np.flatnonzero(np.unpackbits(stored["seen"]))
        self.model = LinkedModel(**stored["model"]) if "model" in stored else None
        self.flanks_used = bool(stored.get("flanks_used"))
        self.reason: str | None = None if self.flanks_used else stored["reason"]
        """Why it has no posteriors."""

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """For each locus that it has."""
        row = self._stored["row"].astype(np.intp)
        columns = {name: values[row] for name, values in self._stored["columns"].items()}
        columns.setdefault("haplotypes", np.full(row.size, 2, np.int32))
        if not self.reason:
            mixture = [columns.pop(f"mixture{end}_generations", None) for end in ENDS]
            times = unpack_times(self._stored["times"]) if "times" in self._stored else mixture
            columns |= {f"tmrca{end}_generations": each for end, each in zip(ENDS, times, strict=True)}
            if mixture[0] is not None:
                columns["mixture_generations"] = mixture[0]
        return columns

    @cached_property
    def are_pairs(self) -> bool:
        return bool((self.columns["haplotypes"] <= 2).all())

    def totals(self) -> dict[str, object]:
        columns = self.columns
        failed = columns.get("four_gamete_failed")
        return {
            "status": "skipped" if self.reason else "done",
            "reason": self.reason,
            "haplotypes": int(columns["haplotypes"].max()) if self.seen.size else None,
            "loci": self.seen.size,
            "callable_bp": int(columns["callable_bp"].sum()),
            "differences": float(columns["differences"].sum()),
            "four_gamete_failed_loci": None if failed is None else int(failed.sum()),
            "robbins_bp": self._stored.get("robbins_bp"),
            "flanks_used": None if self.reason else self.flanks_used,
            "recombination_rate": self.model.recombination_rate if self.model and self.flanks_used else None,
        }

    def times(self) -> GroupTimes:
        times, exposure = np.zeros((2, self._loci))
        exposure[self.seen] = self.columns["exposure"]
        times[self.seen] = self.columns["differences"] / self.columns["exposure"]
        if self.are_pairs:
            return GroupTimes(times, exposure)
        mean = np.average(self.columns["tmrca_generations"], weights=self.columns["exposure"])
        return GroupTimes(times, exposure).at_level(float(mean))

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """Bins of time, and the share of its loci in each."""
        if "edges" in self._stored and (self.are_pairs or "times" not in self._stored):
            return self._stored["edges"], self._stored["probability"]
        return _pooled_posteriors(*(self.columns[f"tmrca{end}_generations"] for end in ENDS))

    def calibration(self) -> dict[str, np.ndarray]:
        table = self._stored.get("robbins") or {
            name: np.empty(0) for name in ("loci", "estimate", "variance")
        }
        exposure = self._stored.get("robbins_exposure") or np.median(self.columns["exposure"])
        rounded = np.rint(self.columns["differences"]).astype(int)
        whole_loci = np.bincount(rounded, minlength=table["loci"].size)
        counts, padding = np.arange(whole_loci.size), (0, whole_loci.size - table["loci"].size)
        estimate, variance = (
            np.pad(table[name], padding, constant_values=np.nan) for name in ("estimate", "variance")
        )
        means = {
            name: np.bincount(rounded, values, counts.size) / np.where(whole_loci, whole_loci, np.nan)
            for name, values in self.columns.items()
            if name.startswith("tmrca_")
        }
        return {
            "differences": counts,
            "loci": np.pad(table["loci"], padding),
            "robbins": estimate,
            "variance": variance,
            "robbins_generations": estimate / exposure,
            "tang_generations": counts / exposure,
            "whole_loci": whole_loci,
            **means,
        }


def _pooled_posteriors(mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of some thousands of the loci's posteriors, each taken as log-normal."""
    from scipy.special import ndtr

    some = slice(None, None, mean.size // 5_000 + 1)
    spread = np.maximum(np.log(high / low)[some] / 3.92, 0.02)
    centre = np.log(mean[some]) - spread**2 / 2
    edges = np.geomspace(low[some].min() / 2, high[some].max() * 2, 120)
    below = ndtr((np.log(edges[:, None]) - centre) / spread).mean(axis=1)
    return np.append(0, edges), np.diff(below, prepend=0) / below[-1]
