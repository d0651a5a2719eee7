"""What the terminal shows of the ages."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import pyarrow as pa

from tmrca_dask.analyses.allele_age.flags import FLAGS, UNSOUND
from tmrca_dask.analyses.allele_age.origin_findings import origin_paragraphs
from tmrca_dask.analyses.contract import Summary
from tmrca_dask.analyses.section import rounded

_MOST_ROWS = 40


def summarise_ages(batches: Iterable[pa.RecordBatch], origins: Iterable[pa.RecordBatch] = ()) -> Summary:
    shown: list[dict[str, Any]] = []
    statuses: Counter[str] = Counter()
    raised: Counter[str] = Counter()
    for batch in batches:
        shown += batch.slice(0, _MOST_ROWS - len(shown)).to_pylist()
        statuses.update(batch["status"].to_pylist())
        raised += count_flags(batch["flags"].to_pylist())
    unit = "years" if shown and "tmrca_years" in shown[0] else "generations"
    header = ["variant", "population", "frequency", f"TMRCA, {unit} (95%)", "selection", "P(sweep)", "flags"]
    rows = [_cells(row, unit) for row in shown]
    used = [index < 4 or any(row[index] for row in rows) for index in range(len(header))]
    header, *rows = (list(compress(row, used)) for row in (header, *rows))
    notes = [sentence for paragraph in origin_paragraphs(origins) for sentence in paragraph]
    notes += [f"{flag}: {meaning}" for flag, meaning in FLAGS.items() if raised[flag]]
    if statuses.total() > len(shown):
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        notes.insert(0, f"These are the first {len(shown)} of {statuses.total():,} rows: {counts}.")
    return Summary(header, rows, notes)


def count_flags(column: Iterable[str | None]) -> Counter[str]:
    raised: Counter[str] = Counter()
    for flags, count in Counter(column).items():
        raised.update(dict.fromkeys(flags.split(",") if flags else (), count))
    return raised


def _cells(row: Mapping[str, Any], unit: str) -> list[str]:
    def number(name: str) -> str:
        return "" if row.get(name) is None else rounded(row[name])

    which = [row["variant"], row["population"], number("frequency")]
    if row["status"] != "done":
        return [*which, "", "", "", f"{row['status']}: {row['reason']}"]
    flags = (row["flags"] or "").split(",")
    age = f"{number(f'tmrca_{unit}')} ({number(f'tmrca_low_{unit}')} to {number(f'tmrca_high_{unit}')})"
    age = f"unsound: {age}" if set(flags) & set(UNSOUND) else age
    return [*which, age, number("selection_coefficient"), number("sweep_probability"), ", ".join(flags)]
