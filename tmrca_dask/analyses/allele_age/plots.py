"""The report's section on ages."""

from collections import Counter

import numpy as np

from tmrca_dask.analyses.allele_age.charts import AgeCharts
from tmrca_dask.analyses.allele_age.flags import FLAGS
from tmrca_dask.analyses.section import (
    Block,
    Chart,
    Fact,
    Glossary,
    Listing,
    Section,
    Stored,
    mask_sentence,
    rates_sentence,
    rounded,
    scientific,
    span,
)
from tmrca_dask.core.messages import counted

_FEWEST_FOR_OVERVIEW = 12
_WHOLE_TABLE_ROWS = 30
_LISTED = ("variant", "population", "frequency", "selection_coefficient", "ess", "rhat", "flags")
_REFERENCES = (
    "Smith J, Coop G, Stephens M, Novembre J (2018). Estimating time to the common ancestor for a "
    "beneficial allele. Molecular Biology and Evolution 35:1003-1017.",
    "Li N, Stephens M (2003). Modeling linkage disequilibrium and identifying recombination hotspots using "
    "single-nucleotide polymorphism data. Genetics 165:2213-2233.",
)


def section(stored: Stored) -> Section:
    charts = AgeCharts(stored, stored.columns("ages"))
    figures = _charts(charts) if charts.done.size else []
    blocks = [*figures[:1], *_listings(charts), *_glossary(charts), *figures[1:]]
    return Section("Ages of selected alleles", _facts(charts), blocks, _methods(charts), _REFERENCES)


def _facts(charts: AgeCharts) -> list[Fact]:
    ages, unit = charts.ages, charts.unit
    if ages["status"].size == charts.sound.sum() == 1:
        return _one_age(charts)
    statuses = Counter(ages["status"])
    variants = charts.variants[0] if len(charts.variants) == 1 else counted(len(charts.variants), "variant")
    facts = [
        Fact(
            f"{statuses['done']:,} dated",
            f"{variants} in {counted(len(charts.populations), 'population')}" if statuses["done"] else "",
        )
    ]
    if charts.sound.any():
        extent = span(charts.time("tmrca", charts.sound))
        facts.append(Fact(extent, f"{unit.name}: the estimates that can be quoted"))
    troubles = {
        "unsound": (statuses["done"] - charts.sound.sum(), "flagged, and not to be quoted"),
        "skipped": (statuses["skipped"], "the table says why"),
        "failed": (statuses["failed"], "the next run tries again"),
    }
    return facts + [Fact(f"{count:,} {what}", why) for what, (count, why) in troubles.items() if count]


def _one_age(charts: AgeCharts) -> list[Fact]:
    row = {name: values[0] for name, values in charts.ages.items()}

    def estimate(stem: str, suffix: str, meaning: str) -> list[Fact]:
        scale, unit = (charts.unit.per_generation, f" {charts.unit.name}") if suffix else (1, "")
        value, low, high = (rounded(row[f"{stem}{part}{suffix}"] * scale) for part in ("", "_low", "_high"))
        return [Fact(value + unit, f"{meaning}\n95%: {low} to {high}")] if value else []

    return [
        *estimate("tmrca", "_generations", "since the common ancestor"),
        *estimate("mutation_age", "_generations", "since the mutation"),
        *estimate("selection_coefficient", "", "advantage per copy"),
        Fact(f"{row['frequency']:.1%}", f"frequency of {charts.full_name(0)}"),
    ]


def _charts(charts: AgeCharts) -> list[Block]:
    total, featured = charts.done.size, charts.featured().size
    youngest = f" These are the {charts.shown.size} youngest of {total:,}, sound ones first." * (
        charts.shown.size < total
    )
    some = f" Shown for {featured} of the {total:,} ages." * (featured < total)
    published = charts.stored.params.published
    found: list[Block] = [
        Chart(
            "posteriors",
            "Posterior distributions",
            f"As in Smith et al.'s figure 3. Points are {'means' if published else 'medians'}, lines "
            f"are 95% intervals, and replicates are pooled.{youngest}",
            charts.posteriors,
        )
    ]
    if total >= _FEWEST_FOR_OVERVIEW:
        caption = "Every dated allele. One that is both young and common rose quickly."
        found.append(Chart("frequencies", "Age against frequency", caption, charts.frequencies))
    found += [
        Chart(
            "haplotypes",
            "The carriers' haplotypes",
            "How far each carrier in the first replicate keeps the ancestral haplotype, longest first. "
            f"Recombination shortens these tracts with time, and mutations gather on them.{some}",
            charts.haplotypes,
        ),
        Chart(
            "traces",
            "The sampler's traces",
            "Each colour is a chain, and they should overlap without drifting. They show the haplotype "
            f"model's own age{'' if published else ', before it is calibrated'}.{some}",
            charts.traces,
        ),
    ]
    if charts.with_clocks.size:
        caption = (
            "Two simple estimates: from the tracts' lengths alone, and from the mutations on them alone. A "
            "point far from the line suggests a wrong rate or map, missing rare variants, or errors of phase."
            + " The published model takes many mutations for ends of tracts, so its points lie low."
            * published
        )
        found.append(
            Chart("clocks", "The mutation clock against the recombination clock", caption, charts.clocks)
        )
    return found


def _listings(charts: AgeCharts) -> list[Block]:
    done = charts.done
    ages = {name: charts.ages[name][done] for name in _LISTED}
    others = charts.ages["status"] != "done"
    flags = np.array([text.replace(",", ", ") for text in ages["flags"]], object)
    dated = {
        "Variant": ages["variant"],
        "Population": ages["population"],
        "Frequency": ages["frequency"],
        f"TMRCA ({charts.unit.name})": charts.time("tmrca", done),
        "95% low": charts.time("tmrca_low", done),
        "95% high": charts.time("tmrca_high", done),
        "Mutation age": charts.time("mutation_age", done),
        "Selection": ages["selection_coefficient"],
        "ESS": np.round(ages["ess"]),
        "R\N{NON-BREAKING HYPHEN}hat": ages["rhat"],
        "Flags": np.where(charts.sound[done], flags, "Unsound: " + flags),
    }
    undated = {
        name.capitalize(): charts.ages[name][others]
        for name in ("variant", "population", "frequency", "status", "reason")
    }
    page_rows = _WHOLE_TABLE_ROWS if done.size <= _WHOLE_TABLE_ROWS else Listing.page_rows
    listings = (
        Listing(
            "Ages", "From ages.parquet, which has every column and all digits.", dated, page_rows=page_rows
        ),
        Listing("Not dated", "The other rows of ages.parquet.", undated),
    )
    return [listing for listing in listings if listing.columns["Variant"].size]


def _glossary(charts: AgeCharts) -> list[Block]:
    raised = Counter(flag for flags in charts.ages["flags"] for flag in flags.split(","))
    entries = {
        f"{flag} ({raised[flag]:,})" if charts.sound.size > 1 else flag: meaning.replace("`", "")
        for flag, meaning in FLAGS.items()
        if raised[flag]
    }
    return [Glossary("What the flags mean", entries)] if entries else []


def _methods(charts: AgeCharts) -> str:
    job, params = charts.stored.job, charts.stored.params
    window = (
        f"Windows were widened until the tracts fitted, up to {params.max_window_bp / 1e6:g} Mb"
        if params.widens
        else f"Windows spanned up to {2 * params.flank_bp / 1e6:g} Mb"
    )
    panel = f"from {', '.join(params.reference)}" if params.reference else "from the same population"
    replicates = f", in each of {params.replicates} replicates whose draws were pooled" * (
        params.replicates > 1
    )
    recombination = job["recombination"]
    if "rate" in recombination:
        breaks = f"Recombination was uniform, at {scientific(recombination['rate'])} per base per generation"
    elif recombination.get("average", params.published):
        breaks = "Recombination was uniform within each window, at its mean rate in a genetic map"
    else:
        breaks = "Recombination followed a genetic map"
    if params.published:
        model = (
            "We report the posterior mean and the central 95% interval, which treats carriers as "
            "independent and is therefore too narrow."
        )
    else:
        model = (
            "We used its calibrated form, which tolerates phase and genotype errors and allows for the "
            "carriers' shared ancestry, and report medians with 95% intervals. Selection "
            "coefficients and the ages of the mutations assume a constant, additive advantage since a "
            "single origin."
        )
    extent = span(charts.ages["effective_size"][charts.done])
    source = "taken to be" if params.published or "effective_size" in job else "estimated from diversity, at"
    return (
        "We estimated the time to the most recent common ancestor (TMRCA) of each allele's carriers with "
        "the hidden Markov model of Smith et al. (2018), in which a carrier keeps an ancestral haplotype up "
        f"to a breakpoint and copies from non-carriers beyond it (Li and Stephens 2003). {model} {window}, "
        f"with at most {params.carriers:,} carrier haplotypes and {params.panel:,} non-carriers "
        f"{panel}{replicates}.{mask_sentence(job)} {breaks}. {rates_sentence(job)} "
        + f"The effective population size was {source} {extent}. "
        * bool(extent)
        + f"The prior on the model's age was uniform from {params.min_generations:,.10g} to "
        f"{params.max_generations:,.10g} generations. Chains were started apart, and an age was flagged "
        "unless it reached an effective sample size of 400 and an R-hat of at most 1.05."
    )
