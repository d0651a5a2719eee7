"""The report's section on ages."""

import numpy as np

from tmrca_dask.analyses.allele_age.charts import AgeCharts
from tmrca_dask.analyses.allele_age.evidence import AgeEvidence
from tmrca_dask.analyses.allele_age.findings import findings
from tmrca_dask.analyses.allele_age.methods import methods, references
from tmrca_dask.analyses.allele_age.origin_plots import OriginPlots
from tmrca_dask.analyses.allele_age.overview import Overview
from tmrca_dask.analyses.section import (
    SPELLINGS,
    Block,
    Chart,
    Evidence,
    Glossary,
    Link,
    Section,
    Stored,
    TableView,
    Track,
)

_FEWEST_FOR_OVERVIEW = 12
_KEY = ("variant", "population")
_TMRCA = {"tmrca_generations": "TMRCA", "tmrca_low_generations": "95% interval"}


def section(stored: Stored) -> Section:
    ages = Overview(stored)
    evidence = _evidence(ages)
    figures = _charts(ages, evidence) if ages.done.size else []
    blocks = [*figures[:1], _ages_view(ages, evidence), *_glossary(ages), *_origins(ages), *figures[1:]]
    blocks.append(_replicates_view(ages))
    return Section("Ages of alleles", findings(ages), blocks, methods(ages), references(ages))


def _evidence(ages: Overview) -> dict[str, Evidence]:
    plots, params = AgeEvidence(ages.stored), ages.stored.params
    point = "mean" if params.published else "median"
    return {
        "posterior": Evidence(
            "Posterior distribution",
            f"The line is the {point}, and the band is the 95% interval.",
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
            + " They show the age of a star genealogy, which is one step towards the estimate."
            * (not params.published),
            plots.traces,
        ),
    }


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
            Track(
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
    )


def _origins(ages: Overview) -> list[Block]:
    if not ages.origins:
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
    caption = "Each variant's carriers in all of the populations, by the mutation that they descend from."
    populations = ages.stored.columns("origins", ["populations"])["populations"]
    spaced = np.array([names.replace(",", ", ") for names in populations], object)
    view = TableView(
        "origins",
        "Origins",
        caption,
        headings,
        ("variant", "origin"),
        flags=ages.flags,
        evidence=plots.evidence(),
        derived=lambda rows: {"populations": spaced[rows]},
    )
    return [view, plots.chart()]


def _replicates_view(ages: Overview) -> TableView:
    key = {"variant": "Variant", "population": "Population", "replicate": "Replicate"}
    headings = key | _TMRCA | {"carriers": "Carriers", "ess": SPELLINGS["ess"], "flags": "Flags"}
    return TableView("replicates", "Replicates", "", headings, list(key), folded=True, flags=ages.flags)


def _glossary(ages: Overview) -> list[Block]:
    entries = {
        f"{flag} ({ages.raised[flag]:,})" if ages.sound.size > 1 else flag: meaning.replace("`", "")
        for flag, meaning in ages.flags.meanings.items()
        if ages.raised[flag]
    }
    return [Glossary("What the flags mean", entries)] if entries else []
