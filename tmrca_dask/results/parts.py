"""Parts: immutable Parquet files, each with the records of one batch, named by their content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tmrca_dask.analyses.contract import Result, Status
from tmrca_dask.core import storage
from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.packing import unpack
from tmrca_dask.results.paths import check_format

FORMAT_VERSION = 1
_NAME = re.compile(r"v(\d+)-[0-9a-f]{32}\.parquet")
_SCHEMA = pa.schema(
    [
        ("identity", pa.string()),
        ("key", pa.string()),
        ("inputs", pa.string()),
        ("status", pa.string()),
        ("reason", pa.string()),
        ("result", pa.large_binary()),
    ]
)


class UnitRecord(NamedTuple):
    identity: str
    key: str
    inputs: str
    """As JSON, so that `plan` can say which of them changed."""
    status: Status
    reason: str
    result: bytes
    """Packed. For a failed unit it holds the traceback."""


class DamagedPart(TmrcaError):
    pass


@dataclass(frozen=True, slots=True)
class StoredOutcome:
    identity: str
    status: Status
    part_url: str
    row: int

    @property
    def key(self) -> str:
        return str(_read_part(self.part_url)["key"][self.row].as_py())

    @property
    def reason(self) -> str:
        return "" if self.status == "done" else str(_read_part(self.part_url)["reason"][self.row].as_py())

    def load(self) -> Result:
        return dict(unpack(_read_part(self.part_url)["result"][self.row].as_py()))


def publish_part(folder: str, records: Sequence[UnitRecord]) -> str:
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays(list(zip(*records, strict=True)), schema=_SCHEMA),
        sink,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    )
    content = sink.getvalue().to_pybytes()
    url = storage.join(folder, _name(content))
    storage.publish(url, content)
    return url


def list_parts(folder: str) -> list[str]:
    urls = []
    for match in filter(None, map(_NAME.fullmatch, storage.list_files(folder))):
        urls.append(storage.join(folder, match[0]))
        check_format(urls[-1], int(match[1]), FORMAT_VERSION)
    return urls


def read_columns(url: str, columns: Sequence[str]) -> pa.Table | None:
    """Some columns of a part, or None if it is cut off or gone, so that its units are computed again."""
    system, path = storage.filesystem(url)
    try:
        with system.open(path, cache_type="none") as file:
            part = pq.ParquetFile(file, page_checksum_verification=True)
            return part.read(columns, use_threads=False).select(columns)
    except (pa.ArrowException, FileNotFoundError, KeyError, ValueError):
        return None
    except OSError as error:
        # Arrow reports bad bytes as a bare OSError. An outage must not pass for lost work.
        if type(error) is OSError and error.errno is None:
            return None
        raise


@lru_cache(maxsize=4)
def _read_part(url: str) -> pa.Table:
    content = storage.read_bytes(url)
    if not url.endswith(_name(content)):
        storage.remove(url)
        raise DamagedPart(f"{url} was damaged, and is now removed. The next run computes its units again.")
    return pq.ParquetFile(pa.BufferReader(content)).read(["key", "reason", "result"], use_threads=False)


def _name(content: bytes) -> str:
    return f"v{FORMAT_VERSION}-{digest(content)}.parquet"
