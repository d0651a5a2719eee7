"""Sortable tables, packed so that 100,000 rows fit in a page that can be mailed."""

import base64
import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.section import Listing, rounded
from tmrca_dask.core.storage import redact

MOST_ROWS = 200_000


@dataclass
class PackedListing:
    headings: list[str]
    numeric: list[bool]
    total_rows: int
    page_rows: int
    cells: list[list[str]]
    """By column."""
    data: str = ""
    """The cells as JSON, gzipped, in base 64."""

    @classmethod
    def of(cls, listing: Listing) -> "PackedListing":
        cells = {heading: _cells(column[:MOST_ROWS]) for heading, column in listing.columns.items()}
        headings = [heading for heading in cells if any(cells[heading])] or list(cells)
        packed = cls(
            headings,
            [listing.columns[heading].dtype.kind in "iuf" for heading in headings],
            len(listing.columns[headings[0]]),
            listing.page_rows,
            [cells[heading] for heading in headings],
        )
        packed.keep(MOST_ROWS)
        return packed

    @property
    def rows(self) -> int:
        return len(self.cells[0])

    @property
    def first_page(self) -> list[tuple[str, ...]]:
        """Written out as HTML, for mail previews and other viewers that run no script."""
        return list(zip(*(column[: self.page_rows] for column in self.cells), strict=True))

    def keep(self, rows: int) -> None:
        self.cells = [column[:rows] for column in self.cells]
        text = json.dumps(self.cells, separators=(",", ":"))
        self.data = base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def fit(listings: Sequence[PackedListing], room_bytes: int) -> None:
    """Share out the room. Short tables stay whole, and what they leave goes to the long ones."""
    for index, listing in enumerate(sorted(listings, key=lambda listing: len(listing.data))):
        share = room_bytes / (len(listings) - index)
        while len(listing.data) > share and listing.rows > listing.page_rows:
            listing.keep(max(listing.page_rows, int(0.97 * listing.rows * share / len(listing.data))))
        room_bytes -= len(listing.data)


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype.kind not in "iuf":
        return [redact(text) if "://" in text else text for text in map(str, column)]
    values, index = np.unique(column, return_inverse=True)
    # Positions and counts arrive as floats where some are empty, and must not be rounded.
    whole = np.array_equal(values, np.round(values), equal_nan=True)
    texts = [f"{value:,.0f}" if whole and value == value else rounded(value) for value in values.tolist()]
    return list(np.array(texts, object)[index])
