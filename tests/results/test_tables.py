import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.analyses.contract import Column, Table
from tmrca_dask.results import tables
from tmrca_dask.results.draft import Draft

TABLE = Table(
    "ages",
    "name",
    [
        Column("name", pa.string(), ""),
        Column("group", pa.string(), ""),
        Column("age_years", pa.float64(), ""),
        Column("age_generations", pa.float64(), ""),
        Column("count", pa.int32(), ""),
    ],
)


def test_rows_and_columns_keep_their_order_and_empty_values(tmp_path):
    with Draft(tmp_path, 25).table(TABLE) as writer:
        writer.add_row({"name": "a", "age_generations": -2})
        writer.add_row({"name": "b", "age_generations": np.nan, "count": np.int64(3)})
        writer.add_columns(
            {"name": np.array(["c", "d"]), "group": "G", "age_generations": np.array([0.5, np.nan])}
        )
    assert (tmp_path / "ages.tsv").read_text().splitlines() == [
        "name\tgroup\tage_years\tage_generations\tcount",
        "a\t\t-50\t-2\t",
        "b\t\t\t\t3",
        "c\tG\t12.5\t0.5\t",
        "d\tG\t\t\t",
    ]
    np.testing.assert_array_equal(
        pd.read_parquet(tmp_path / "ages.parquet").age_years, [-50, np.nan, 12.5, np.nan]
    )


def test_an_empty_table_has_its_columns_and_no_years_without_a_generation_time(tmp_path):
    with Draft(tmp_path, None).table(TABLE):
        pass
    assert list(pd.read_parquet(tmp_path / "ages.parquet")) == ["name", "group", "age_generations", "count"]
    assert (tmp_path / "ages.tsv").read_text() == "name\tgroup\tage_generations\tcount\n"


def test_an_undeclared_column_is_an_error(tmp_path):
    with pytest.raises(KeyError, match="agee"), Draft(tmp_path, None).table(TABLE) as writer:
        writer.add_row({"agee": 1})


def test_a_long_table_has_no_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "TSV_LIMIT_ROWS", 2)
    draft = Draft(tmp_path, None)
    with draft.table(TABLE) as writer:
        writer.add_columns({"count": np.arange(3)})
    assert draft.entries == ["ages.parquet"]
    assert "no TSV twin" in draft.notes[0]


@given(st.lists(st.text('=+-@"\t\r\n a1é', min_size=1), min_size=1, max_size=5))
def test_text_stays_text_in_its_own_cell(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("table")
    with Draft(folder, None).table(TABLE) as writer:
        writer.add_columns({"name": names, "count": 7})
    twin = pd.read_csv(folder / "ages.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert twin["count"].tolist() == ["7"] * len(names)
    assert not any(name.lstrip().startswith(tuple("=+-@")) for name in twin.name)
    assert pd.read_parquet(folder / "ages.parquet").name.tolist() == names


def test_doubt_about_the_generation_time_widens_only_intervals_in_years(tmp_path):
    ends = ("age", "age_low", "age_high")
    columns = [Column(f"{end}_{unit}", pa.float32(), "") for end in ends for unit in ("generations", "years")]
    with Draft(tmp_path, 10, np.log(2) * 4 / 1.959964).table(Table("ages", "", columns)) as writer:
        writer.add_row({"age_generations": 64, "age_low_generations": 8, "age_high_generations": 64})
        writer.add_row({"age_generations": 64})
    found = pd.read_parquet(tmp_path / "ages.parquet")
    # Three doublings below, and four of doubt, make five.
    np.testing.assert_allclose(found.iloc[0], [64, 640, 8, 20, 64, 10240], rtol=1e-6)
    assert found.iloc[1].count() == 2
