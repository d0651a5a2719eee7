"""What each flag on a result means, and what to do about it."""

FLAGS = {
    "not_converged": (
        "The chains disagree or gave fewer than 400 effective draws, so do not quote this age: "
        "try more carriers, another window or narrower prior bounds."
    ),
    "prior_bound": (
        "The posterior presses against `min_generations` or `max_generations`, so that bound shapes the age: "
        "move it and run again."
    ),
    "truncated": (
        "Most tracts on one side run off the window or the data, which can make the allele read young: "
        "give a wider window, or more of the contig."
    ),
    "few_carriers": (
        "Fewer than 20 haplotypes carry the allele, so the age is rough: add samples, or pool populations."
    ),
    "small_panel": (
        "Fewer than 20 non-carriers stand for the background, so the ends of tracts are poorly placed: "
        "add samples, or name a closely related `reference`."
    ),
    "rare_variants_missing": (
        "The data lacks rare variants, as arrays and frequency filters do, so it has no mutation clock: "
        "use unfiltered sequence if you can, since `calibrated` then rests on recombination alone and "
        "`smith2018` reads too young."
    ),
    "clocks_disagree": (
        "Mutation and recombination give very different ages, so the interval is widened: "
        "check the mutation rate, the genetic map and the mask."
    ),
    "diverged_panel": (
        "The non-carriers differ from the carriers as another population would, which makes the age less "
        "certain: date each population apart, or use the closest `reference` that you have."
    ),
    "site_uncertain": (
        "A scan chose this site, and the selected one may be a neighbour: "
        "date the causal variant instead if you know it."
    ),
    "not_a_sweep": (
        "The carriers' haplotypes do not look like a recent sweep, so the model does not apply: "
        "do not quote this age, which may be several times too young."
    ),
    "multiple_origins": (
        "The allele seems to lie on more than one ancestral haplotype, as in a soft sweep: "
        "do not quote this age, and date each background apart if you can."
    ),
}

UNSOUND = ("not_converged", "not_a_sweep", "multiple_origins")
"""With any of these, a row's age should not be quoted."""

FEW_CARRIERS = 20
SMALL_PANEL = 20
TRUNCATED_SHARE = 0.5
# The posterior presses against a bound that lies within this many standard deviations of its median.
BOUND_DEVIATIONS = 2.5
