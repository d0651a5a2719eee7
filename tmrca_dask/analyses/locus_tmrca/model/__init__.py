"""The science, on arrays only."""
