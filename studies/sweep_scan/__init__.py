"""How well the scan finds sweeps, and how often it finds what is not there."""
