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
        "Most tracts on one side run off the window or the data, so the age is less certain, and too "
        "young under "
        "`smith2018`. Give more of the contig: by default, a wider window helps only if "
        "`window_too_narrow` is raised too."
    ),
    "window_too_narrow": (
        "The data goes on beyond the window, and so do the tracts: raise `window_bp` or `max_window_bp`."
    ),
    "few_carriers": (
        "Fewer than 20 haplotypes carry the allele, so the age is rough: add samples, or pool populations."
    ),
    "small_panel": (
        "Fewer than 20 non-carriers stand for the background, so the ends of tracts are poorly placed: "
        "add samples, or name a closely related `reference`."
    ),
    "unphased": (
        "The age rests on genotypes alone, so its interval is wider and there are no tracts to show: "
        "phase the genomes if you can."
    ),
    "rare_variants_missing": (
        "The data lacks rare variants, as arrays and frequency filters do, so it has no mutation clock: "
        "use unfiltered sequence if you can, since `calibrated` then rests on recombination alone and "
        "`smith2018` reads too young."
    ),
    "clocks_disagree": (
        "Mutation and recombination give very different ages, so one rate is probably wrong: "
        "check the mutation rate, the genetic map and the mask."
    ),
    "diverged_panel": (
        "The non-carriers differ from the carriers as another population would, which makes the age less "
        "certain: date each population apart, or use the closest `reference` that you have."
    ),
    "pooled": (
        "The sample holds several populations, which have no one selection coefficient: the age is that of "
        "all their carriers, and each population can be dated apart."
    ),
    "unlike_simulations": (
        "The data is unlike all that the model learned from, so the interval is widened, and may still miss: "
        "check the rates, the mask, the filters and who is in the sample."
    ),
    "site_uncertain": (
        "A scan chose this site, and the selected one may be a neighbour: "
        "date the causal variant instead if you know it."
    ),
    "not_a_sweep": (
        "The evidence that selection raised the allele falls short, so it has no selection coefficient. "
        "The age allows for drift, and can be quoted."
    ),
    "multiple_origins": (
        "These carriers descend from more than one mutation, so their common ancestor is older than any of "
        "them: quote the ages in the table `origins`, to which the column `origins` points."
    ),
    "origins_uncertain": (
        "The data cannot tell several origins from one older variant that stood on several haplotypes: "
        "the grouping in `origins` is the likelier one."
    ),
}

UNSOUND = ("not_converged", "multiple_origins")
"""With any of these, a row's age should not be quoted."""

FEW_CARRIERS = 20
SMALL_PANEL = 20
TRUNCATED_SHARE = 0.5
# The posterior presses against a bound that lies within this many standard deviations of its median.
BOUND_DEVIATIONS = 2.5
