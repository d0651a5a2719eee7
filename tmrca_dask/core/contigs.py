"""One contig under its several spellings."""

from collections.abc import Collection
from functools import lru_cache

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed

_NUMBERED = {"23": "X", "24": "Y", "26": "MT"}
"""PLINK's and Eagle's numbers for the human contigs that have letters."""
_LETTERED = {letter: number for number, letter in _NUMBERED.items()}


@lru_cache(maxsize=4096)
def contig_key(name: str) -> str:
    """One spelling, for unit keys and seeds: `2` for `chr2`, `MT` for `chrM`.

    23 stays 23, since it is an autosome in many species.
    """
    bare = name[3:] if name[:3].lower() == "chr" and len(name) > 3 else name
    if bare.upper() in ("M", "MT"):
        return "MT"
    if bare.upper() in ("X", "Y", "Z", "W"):
        return bare.upper()
    return bare.lstrip("0") or "0" if bare.isascii() and bare.isdigit() else bare


def match_contig(name: str, available: Collection[str]) -> str | None:
    """How `available` spells this contig, or None. An exact name wins, and 23 is X as a last resort."""
    if name in available:
        return name
    by_key = {contig_key(other): other for other in available}
    key = contig_key(name)
    if key in by_key:
        return by_key[key]
    # A genome with contigs 27 and up numbers autosomes beyond the human ones.
    if "27" in by_key:
        return None
    return by_key.get(_NUMBERED.get(key) or _LETTERED.get(key, key))


def named_contigs(names: Collection[str] | None, available: Collection[str], key: str) -> list[str]:
    """Those that a job lists under `key`, or else all, in the genomes' spelling and order."""
    if names is None:
        return list(available)
    matches = {name: match_contig(name, available) for name in names}
    if absent := [name for name, match in matches.items() if match is None]:
        raise InputError(
            f"`{key}`: the genomes have no contig {listed(absent)}. They have {listed(list(available))}."
        )
    wanted = set(matches.values())
    return [contig for contig in available if contig in wanted]
