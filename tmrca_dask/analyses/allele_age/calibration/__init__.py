"""From the star genealogy to an age that allows for the shared ancestry of the carriers."""
