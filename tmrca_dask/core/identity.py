"""Content digests and seeds, the same on every machine and Python version."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np


def digest(*values: object) -> str:
    """32 hex digits that stand for these arrays, bytes and JSON-like values."""
    hasher = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufS":
            hasher.update(f"{value.dtype.str}{value.shape}".encode())
            hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            data = value if isinstance(value, bytes) else to_json(value).encode()
            hasher.update(b"%d:" % len(data))
            hasher.update(data)
    return hasher.hexdigest()[:32]


@cache
def source_digest() -> str:
    """Stands for this package's files, as two checkouts can share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.*"))
    return digest(*(path.read_bytes() for path in files if path.suffix in (".py", ".html", ".css", ".js")))


def generator(seed: int, *coordinates: object) -> np.random.Generator:
    """The random stream of one piece of work, whichever worker runs it and whenever."""
    return np.random.default_rng(int(digest(seed, *coordinates), 16))


to_json = json.JSONEncoder(sort_keys=True, default=lambda array: array.tolist()).encode
