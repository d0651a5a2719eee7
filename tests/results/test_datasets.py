import numpy as np
import xarray as xr

from tmrca_dask.analyses.contract import Dataset, Variable
from tmrca_dask.results import datasets
from tmrca_dask.results.draft import Draft

TOY = Dataset(
    "toy",
    3,
    {
        "grown": Variable(("row", "pair"), np.float32, "Appended."),
        "unused": Variable(("nothing", "pair"), np.int8, "Never appended."),
        "label": Variable(("row",), str, "Text."),
        "filled": Variable(("row", "pair"), np.int32, "Assigned.", ("label",)),
    },
    {"pair": 2},
)


def test_arrays_open_in_xarray_however_they_were_written(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "_CHUNK_VALUES", 8)
    monkeypatch.setattr(datasets, "_WAITING_PIECES", 2)
    values, labels = np.arange(46).reshape(-1, 2), ["é" * length for length in range(1, 24)]
    with Draft(tmp_path, None).dataset(TOY) as writer:
        for piece in np.split(values, [1, 1, 2, 3, 14]):
            writer.append({"grown": piece})
        assert writer.length("grown") == 23
        writer.append({"label": labels})
        writer.create("filled", values.shape, (100, 1))[:] = values
    found = xr.open_dataset(tmp_path / "toy.zarr", engine="zarr")
    assert found.grown.values.tolist() == found.filled.values.tolist() == values.tolist()
    assert found.filled.coords["label"].values.tolist() == labels
    assert (found.unused.shape, found.attrs["format_version"]) == ((0, 2), 3)
