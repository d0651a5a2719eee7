"""A scan's tables as the report lists them, and the plot behind a candidate's row."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from tmrca_dask.analyses.allele_age.overview import flags_of
from tmrca_dask.analyses.drawing import BLUE, GREY, PALETTE, RED
from tmrca_dask.analyses.section import (
    Block,
    Columns,
    ContigTrack,
    Evidence,
    Layer,
    Link,
    Panel,
    Stored,
    TableView,
    select,
    time_of,
    time_unit,
)
from tmrca_dask.analyses.sweep_scan.tables import HEIGHTS

_KEY = ("variant", "population")
_ENDS = ("", "_low", "_high")
_LEAST_FLANK_BP = 300_000
_MOST_SITES = 600


def height_column(stored: Stored, candidates: Columns) -> str:
    """What the candidates were chosen by."""
    return "log_odds" if "log_odds" in candidates and stored.params.q_value is not None else "score"


def with_ages(stored: Stored) -> Columns:
    """The candidates, with their ages from the first analysis that dated them. An unsound one is NaN."""
    candidates, unit = stored.columns("candidates"), time_unit(stored.job)
    keys = list(zip(candidates["variant"], candidates["population"], strict=True))
    times, flags = np.full((len(_ENDS), len(keys)), np.nan), np.full(len(keys), "", object)
    for reader in stored.readers()[:1]:
        ages = reader.columns("ages")
        rows = {key: row for row, key in enumerate(zip(ages["variant"], ages["population"], strict=True))}
        dated = np.array([key in rows for key in keys], bool)
        ages = select(ages, np.array([rows[key] for key in keys if key in rows], int))
        sound = flags_of(reader).sound(ages["flags"])
        times[:, dated] = np.where(sound, [time_of(ages, f"tmrca{end}", unit) for end in _ENDS], np.nan)
        flags[dated] = [text.replace(",", ", ") for text in ages["flags"] + ages["reason"]]
    named = {f"tmrca{end}_{unit.name}": values for end, values in zip(_ENDS, times, strict=True)}
    return candidates | named | {"age_flags": flags}


def candidate_views(stored: Stored, candidates: Columns) -> list[Block]:
    unit, height = time_unit(stored.job).name, height_column(stored, candidates)
    meanings = {
        f"tmrca_{unit}": "The time to the carriers' common ancestor, where it can be quoted",
        f"tmrca_low_{unit}": "",
        f"tmrca_high_{unit}": "",
        "age_flags": "The flags of that age, or why there is none",
    }
    headings = {
        "variant": "Variant",
        "population": "Population",
        height: HEIGHTS[height],
        "q_value": "q value",
        "frequency": "Frequency",
        "finished": "Finished",
        "set_size": "Sites in 90% set",
        "site_low": "Site, 95% interval",
        f"tmrca_{unit}": "TMRCA",
        f"tmrca_low_{unit}": "95% interval",
        "age_flags": "The age's flags",
    }
    links = [Link("candidate_sites", {"variant": "candidate", "population": "population"})]
    for reader in stored.readers():
        links += [
            Link("ages", dict(zip(_KEY, _KEY, strict=True)), reader.name),
            Link("origins", {"variant": "variant"}, reader.name),
        ]
    sites = Evidence(
        "The sites round it",
        f"Standardised scores of single SNPs, thinned evenly to at most {_MOST_SITES}. The line is the "
        "candidate's position, and the band is its 95% interval.",
        partial(_sites, stored, candidates),
    )
    caption = "Each point is a window, and opens its row."
    caption += " Diamonds are candidates." * bool(candidates["variant"].size)
    evidence, likely_sites = [sites], []
    if "set_size" in candidates:
        words = "The probability that each is the selected allele. The band is the 95% interval."
        evidence.insert(
            0, Evidence("Its likeliest sites", words, partial(_probabilities, stored, candidates))
        )
        columns = {
            "variant": "Variant",
            "rank": "Rank",
            "frequency": "Frequency",
            "probability": "Probability",
        }
        columns |= {"in_set": "In 90% set", "candidate": "Candidate", "population": "Population"}
        key = ("candidate", "population", "variant")
        likely_sites = [
            TableView(
                "candidate_sites",
                "Candidates' sites",
                "",
                columns,
                key,
                filters=("population",),
                extremes="probability",
                within="population",
            )
        ]
    return [
        TableView(
            "candidates",
            "Candidates",
            "Open one for its sites" + ", its age and its origins" * bool(stored.readers()) + ".",
            headings,
            _KEY,
            filters=("population", "contig"),
            order=f"-{height}",
            extremes=height,
            within="population",
            links=links,
            evidence=evidence,
            derived=lambda rows: {name: candidates[name][rows] for name in meanings},
            meanings=meanings,
        ),
        ContigTrack(
            "windows",
            f"{HEIGHTS[height]} along a contig",
            caption,
            height,
            HEIGHTS[height],
            "population",
            marks="candidates",
        ),
        *likely_sites,
    ]


def population_view() -> TableView:
    headings = {
        "population": "Population",
        "haplotypes": "Haplotypes",
        "scored_sites": "SNPs scored",
        "polarised_sites": "With an ancestral allele",
        "reference": "Reference",
        "window_bp": "Window (bp)",
        "windows": "Windows",
        "candidates": "Candidates",
        "reason": "Why not scanned",
    }
    return TableView("populations", "Populations", "", headings, ("population",))


def _probabilities(stored: Stored, candidates: Columns, rows: np.ndarray) -> Iterator[Panel | None]:
    sites = stored.columns(
        "candidate_sites", ["candidate", "population", "position", "probability", "in_set"]
    )
    listed = defaultdict(list)
    for index, key in enumerate(zip(sites["candidate"], sites["population"], strict=True)):
        listed[key].append(index)
    for row in rows:
        own = select(sites, np.array(listed[candidates["variant"][row], candidates["population"][row]], int))
        layers = [
            Layer("points", own["position"][chosen] / 1e6, own["probability"][chosen], colour, name, 1.4)
            for chosen, colour, name in (
                (own["in_set"] == 1, RED, "90% set"),
                (own["in_set"] != 1, GREY, "Others"),
            )
            if chosen.any()
        ]
        yield _panel(candidates, row, "Probability", layers)


def _panel(candidates: Columns, row: int, y_label: str, layers: list[Layer]) -> Panel | None:
    if not any(layer.x.size for layer in layers):
        return None
    band = candidates["site_low"][row] / 1e6, candidates["site_high"][row] / 1e6
    x_label = f"Position on contig {candidates['contig'][row]} (Mb)"
    return Panel(x_label, y_label, layers, rule=candidates["position"][row] / 1e6, band=band)


def _sites(stored: Stored, candidates: Columns, rows: np.ndarray) -> Iterator[Panel | None]:
    chosen = select(candidates, rows)
    flank = np.maximum((chosen["site_high"] - chosen["site_low"]) / 2, _LEAST_FLANK_BP)
    first, last = chosen["site_low"] - flank, chosen["site_high"] + flank
    wanted: dict[tuple[str, str], list[int]] = {}
    for index, key in enumerate(zip(chosen["population"], chosen["contig"], strict=True)):
        wanted.setdefault(key, []).append(index)
    found = [[np.zeros((0, 3))] for _ in rows]
    # `sites` has a row for each SNP and population, and is read as a stream.
    with stored.parquet("sites") as file:
        for batch in file.iter_batches(
            columns=["population", "contig", "position", "ihs", "nsl"], use_threads=False
        ):
            values = np.column_stack([column.to_numpy(zero_copy_only=False) for column in batch.columns[2:]])
            labels = [column.dictionary_encode() for column in batch.columns[:2]]
            names, codes = (
                [it.dictionary.to_pylist() for it in labels],
                [it.indices.to_numpy() for it in labels],
            )
            for (one, population), (other, contig) in product(*map(enumerate, names)):
                for index in wanted.get((population, contig), ()):
                    near = (first[index] <= values[:, 0]) & (values[:, 0] <= last[index])
                    found[index].append(values[near & (codes[0] == one) & (codes[1] == other)])
    for index, pieces in enumerate(found):
        position, *scores = np.concatenate(pieces).T
        layers = []
        for name, colour, score in zip(("iHS", "nSL"), (BLUE, PALETTE[4]), scores, strict=True):
            known = np.flatnonzero(np.isfinite(score))
            known = known[:: max(-(-known.size // _MOST_SITES), 1)]
            layers.append(Layer("points", position[known] / 1e6, abs(score[known]), colour, name, 0.7))
        yield _panel(chosen, index, "Absolute score", layers)
