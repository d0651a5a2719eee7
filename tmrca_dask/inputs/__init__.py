"""The side files of a job: maps, masks, samples and variants."""
