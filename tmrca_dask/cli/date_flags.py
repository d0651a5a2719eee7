"""Between the options of `tmrca date` and the keys of the job that it runs."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import quoted

ANALYSIS = "ages"
_FLAG_OF_KEY = {
    "genomes": "VCF",
    "variants": "VARIANT",
    "variants.region": "--region",
    "variants.min_frequency": "--min-frequency",
    "populations": "-p/--population",
    "recombination": "--recombination-rate or --map",
    "recombination.rate": "--recombination-rate",
    "recombination.map": "--map",
    "mask": "--include or --exclude",
    "mask.include": "--include",
    "mask.exclude": "--exclude",
}
_LEADING_KEY = re.compile(rf"(?m)^(?:The job: |(  )|)(?:analyses\.{ANALYSIS}\.)?([a-z_.]+)(?:\[\d+\])?:(?= )")
_QUOTED_KEY = re.compile(r"`([a-z_.]+)(?:: ([^`]+))?`")


def assign(keys: dict[str, Any], flag: str, settings: Sequence[str] | None) -> dict[str, Any]:
    """Put each KEY=VALUE among `keys`. A dotted key is nested, and the value is read as in a job file."""
    from tmrca_dask.spec.document import parse_document

    for setting in settings or ():
        key, _, text = (piece.strip() for piece in setting.partition("="))
        if not key or not text:
            raise InputError(f"{flag}: write KEY=VALUE, not {quoted(setting)}.")
        *parents, last = key.split(".")
        inner = keys
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise InputError(f"{flag}: {parent} has no keys under it.")
        inner[last] = parse_document(text, f"{flag} {key}").top.value
    return keys


def in_flags(message: str, flags: Collection[str], keys: Collection[str]) -> str:
    """A job's faults, with each of its `keys` named as the user would type it."""

    def flag(key: str) -> str | None:
        first, _, rest = key.partition(".")
        if first not in keys:
            return None
        own = "--" + first.replace("_", "-")
        return _FLAG_OF_KEY.get(key) or (f"{own} {rest}".strip() if own in flags else f"--set {key}")

    def leading(match: re.Match[str]) -> str:
        return f"{match[1] or ''}{flag(match[2]) or '--set ' + match[2]}:" if is_key(match) else match[0]

    def is_key(match: re.Match[str]) -> bool:
        return bool(flag(match[2])) or match[0].startswith("The job") or f"analyses.{ANALYSIS}." in match[0]

    def within(match: re.Match[str]) -> str:
        name, value = flag(match[1]), match[2]
        if name is None:
            return match[0]
        if " " in name and " or " not in name:
            return f"`{name}={value or '...'}`"
        return f"`{name}`" if value in (None, "true") else f"`{name} {value}`"

    message = re.sub(
        rf"(?m)^(The job: |  |)analyses\.{ANALYSIS}: ", lambda at: "  " * (at[1] == "  "), message
    )
    return (
        _QUOTED_KEY.sub(within, _LEADING_KEY.sub(leading, message))
        .replace("the job says", "the command says")
        .replace("The job has", "The command has")
        .replace(" Relative paths start from the job file's folder.", "")
    )
