"""The report's section on ages."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tmrca_dask.analyses.allele_age.charts import AgeCharts
from tmrca_dask.analyses.allele_age.evidence import AgeEvidence
from tmrca_dask.analyses.allele_age.findings import findings
from tmrca_dask.analyses.allele_age.lookup import of_variants
from tmrca_dask.analyses.allele_age.methods import methods
from tmrca_dask.analyses.allele_age.origin_plots import OriginPlots
from tmrca_dask.analyses.allele_age.overview import Overview
from tmrca_dask.analyses.allele_age.summary import count_flags
from tmrca_dask.analyses.section import (
    SPELLINGS,
    Block,
    Chart,
    Columns,
    ContigTrack,
    Evidence,
    Glossary,
    Link,
    Section,
    Stored,
    TableView,
)

_FEWEST_FOR_OVERVIEW = 12
_KEY = ("variant", "population")
_TMRCA = {"tmrca_generations": "TMRCA", "tmrca_low_generations": "95% interval"}


def section(stored: Stored) -> Section:
    ages = Overview(stored)
    evidence = _evidence(ages)
    figures = _charts(ages, evidence) if ages.done.size else []
    blocks = [*figures[:1], _ages_view(ages, evidence), *_origins(ages), *_glossary(ages), *figures[1:]]
    blocks.append(_replicates_view(ages))
    return Section("Ages of alleles", findings(ages), blocks, *methods(ages))


def _evidence(ages: Overview) -> dict[str, Evidence]:
    plots, params = AgeEvidence(ages.stored), ages.stored.params
    point = "mean" if params.published else "median"
    star = (
        " They show the age of a star genealogy fitted to the tracts. It is a rough check, and the estimate "
        "does not rest on it."
        if ages.has_network
        else " They show the age of a star genealogy, which is one step towards the estimate."
    )
    return {
        "posterior": Evidence(
            "Posterior distribution",
            f"The line is the {point}, and the band is the 95% interval.{_years_note(ages)}",
            plots.posteriors,
        ),
        "haplotypes": Evidence(
            "The carriers' haplotypes",
            f"How far each carrier{' in the first replicate' * (params.replicates > 1)} keeps the ancestral "
            "haplotype, longest first. Recombination shortens these tracts with time.",
            plots.haplotypes,
        ),
        "traces": Evidence(
            "The sampler's traces",
            "Each colour is a chain, and they should overlap without drifting."
            + star * (not params.published),
            plots.traces,
        ),
    }


def _years_note(ages: Overview) -> str:
    doubt = ages.stored.job.get("uncertainty", {}).get("generation_years", 1)
    in_years = ages.unit.name == "years"
    return " The interval allows for doubt about the generation time, and the curve does not." * (
        in_years and doubt > 1
    )


def _charts(ages: Overview, evidence: dict[str, Evidence]) -> list[Block]:
    charts, params, total = AgeCharts(ages), ages.stored.params, ages.done.size
    featured = charts.featured()
    youngest = f" These are the {charts.shown.size} youngest of {total:,}, those that can be quoted first."
    sampled = f" An even sample of {charts.every.size:,} of the {total:,} ages is drawn." * (
        charts.every.size < total
    )
    found: list[Block] = [
        Chart(
            "posteriors",
            "Posterior distributions",
            f"Points are {'means' if params.published else 'medians'}, and lines are 95% intervals."
            + _years_note(ages)
            + f" The {params.replicates} replicates are pooled." * (params.replicates > 1)
            + youngest * (charts.shown.size < total),
            charts.posteriors,
        )
    ]
    if total >= _FEWEST_FOR_OVERVIEW:
        caption = f"An allele that is both young and common rose quickly.{sampled}"
        found.append(Chart("frequencies", "Age against frequency", caption, charts.frequencies))
    if len(charts.variants) >= _FEWEST_FOR_OVERVIEW:
        caption = "Each point is an allele's TMRCA, and opens its row."
        found.append(
            ContigTrack(
                "ages", "Ages along a contig", caption, "tmrca_generations", "TMRCA", "population", log=True
            )
        )
    some = f" Shown for {featured.size} of the {total:,} ages: open a row for its own." * (
        featured.size < total
    )
    for name in ("haplotypes", "traces"):
        own = evidence[name]
        if any(own.panels(featured)):
            found.append(Chart(name, own.title, own.caption + some, charts.of_rows(own.panels)))
    if charts.with_clocks.size:
        caption = (
            "Two simple estimates: from the tracts' lengths alone, and from the mutations on them alone. A "
            "point far from the line suggests a wrong rate or map, missing rare variants, or errors of phase."
            + " The published model takes many mutations for ends of tracts, so its points lie low."
            * params.published
        )
        title = "The mutation clock against the recombination clock"
        found.append(Chart("clocks", title, caption + sampled, charts.clocks))
    return found


def _ages_view(ages: Overview, evidence: dict[str, Evidence]) -> TableView:
    sampler = {name: SPELLINGS[name] for name in ("ess", "rhat")} if ages.stored.params.published else {}
    return TableView(
        "ages",
        "Ages",
        "",
        {
            "variant": "Variant",
            "population": "Population",
            "frequency": "Frequency",
            **_TMRCA,
            "mutation_age_generations": "Mutation age",
            "selection_coefficient": "Selection",
            "sweep_probability": "P(sweep)",
            **sampler,
            **({"origins": "From origins"} if _has_several_origins(ages) else {}),
            "flags": "Flags",
        },
        _KEY,
        # A short list of variants keeps the job's order.
        order="" if 1 < ages.variants < _FEWEST_FOR_OVERVIEW else "tmrca_generations",
        extremes="tmrca_generations",
        within="population",
        flags=ages.flags,
        links=[Link("origins", {"variant": "variant"})],
        evidence=list(evidence.values()),
        derived=_spaced(ages.stored, "ages", "origins") if ages.has_origins else None,
    )


def _has_several_origins(ages: Overview) -> bool:
    return ages.has_origins and ages.stored.columns("origins", ["origin"])["origin"].max() > 1


def _origins(ages: Overview) -> list[Block]:
    if not ages.has_origins:
        return []
    plots = OriginPlots(ages.stored)
    headings = {
        "variant": "Variant",
        "origin": "Origin",
        "carriers": "Carriers",
        "populations": "Populations",
        **_TMRCA,
        "mutation_age_generations": "Mutation age",
        "flags": "Flags",
    }
    caption = "Each variant's carriers, by the mutation that they descend from."
    view = TableView(
        "origins",
        "Origins",
        caption,
        headings,
        ("variant", "origin"),
        extremes="tmrca_generations",
        flags=ages.flags,
        evidence=plots.evidence(),
        derived=_spaced(ages.stored, "origins", "populations"),
    )
    return [view, plots.chart()]


def _spaced(stored: Stored, table: str, column: str) -> Callable[[np.ndarray], Columns]:
    """A column of lists, which may then break between their items."""

    def read(rows: np.ndarray) -> Columns:
        lists = stored.columns(table, [column], rows)[column]
        return {column: np.array([items.replace(",", ", ") for items in lists], object)}

    return read


def _replicates_view(ages: Overview) -> TableView:
    key = {"variant": "Variant", "population": "Population", "replicate": "Replicate"}
    headings = key | _TMRCA | {"carriers": "Carriers", "ess": SPELLINGS["ess"], "flags": "Flags"}
    derived = partial(_flags_with_origins, ages.stored) if ages.raised["multiple_origins"] else None
    return TableView(
        "replicates", "Replicates", "", headings, list(key), folded=True, flags=ages.flags, derived=derived
    )


def _flags_with_origins(stored: Stored, rows: np.ndarray) -> Columns:
    """Only `ages` stores `multiple_origins`, without which its replicates would look sound."""
    own = stored.columns("replicates", (*_KEY, "flags"), rows)
    ages = of_variants(stored, "ages", ("population", "flags"), list(own["variant"]))
    mixed = {
        (name, group)
        for name, group, flags in zip(*ages.values(), strict=True)
        if "multiple_origins" in flags
    }
    flags = [
        f"{flags},multiple_origins".lstrip(",") if (name, group) in mixed else flags
        for name, group, flags in zip(*own.values(), strict=True)
    ]
    return {"flags": np.array(flags, object)}


def _glossary(ages: Overview) -> list[Block]:
    raised = set(ages.raised)
    if ages.has_origins:
        raised |= set(count_flags(ages.stored.columns("origins", ["flags"])["flags"]))
    entries = {flag: text.replace("`", "") for flag, text in ages.flags.meanings.items() if flag in raised}
    return [Glossary("What the flags mean", entries)] if entries else []
