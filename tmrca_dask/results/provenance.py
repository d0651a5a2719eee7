"""What an analysis's results were made from. Published last, so it also marks them as whole."""

import json
import platform
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from tmrca_dask import __version__
from tmrca_dask.core import storage
from tmrca_dask.results.paths import check_format
from tmrca_dask.results.stamps import Stamp

FORMAT_VERSION = 2
"""Version 1 lacks the last four fields, which then stay empty."""
OPENING = b'{\n "format_version": '
_LIBRARIES = ("numba", "numpy", "scipy", "zarr", "pyarrow", "distributed")


def library_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"tmrca-dask": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class StageRecord:
    name: str
    version: int
    done: int
    skipped: int
    failed: int
    inputs: dict[str, Any]
    """Each setting or fingerprint that the units share, and one digest for each that differs among them."""


@dataclass(frozen=True)
class Provenance:
    analysis: str
    kind: str
    seed: int
    job: dict[str, Any]
    """With defaults filled in and paths made absolute. Saved as YAML or JSON, it runs again."""
    cluster: dict[str, Any]
    understood: dict[str, str]
    stages: list[StageRecord]
    notes: list[str]
    files: list[str]
    roster_digest: str
    versions: dict[str, str] = field(default_factory=library_versions)
    finished: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    input_stamps: dict[str, Stamp] = field(default_factory=dict)
    """By their place in the job."""
    file_stamps: dict[str, Stamp] = field(default_factory=dict)
    upstream: dict[str, str] = field(default_factory=dict)
    """The `content_digest` of each analysis whose tables this one read."""
    content_digest: str = ""
    """Stands for the job, the units and the software that the tables were built from."""

    def publish(self, url: str) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1)
        storage.update(url, storage.redact(text).encode())


def read_provenance(url: str) -> Provenance | None:
    """None unless whole results stand beside it."""
    try:
        fields = json.loads(storage.read_bytes(url))
        check_format(url, fields.pop("format_version"), FORMAT_VERSION)
        for key in ("input_stamps", "file_stamps"):
            fields[key] = {name: Stamp(*values) for name, values in fields.get(key, {}).items()}
        return Provenance(**fields | {"stages": [StageRecord(**stage) for stage in fields["stages"]]})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):  # Cut short, or another program's.
        return None
