"""The pairwise coalescent, which the analyses share."""
