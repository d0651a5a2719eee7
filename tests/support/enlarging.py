"""Large results, made from small stored ones without running their jobs."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

_GROUP_ROWS = 250_000


def rewrite(path, rows, **columns):
    """Keep these rows of a stored table, and give new values to some of its columns."""
    table = pq.read_table(path).take(rows)
    for name, values in columns.items():
        index = table.schema.get_field_index(name)
        table = table.set_column(index, table.schema[index], pa.array(values, table.schema[index].type))
    pq.write_table(table, path, row_group_size=_GROUP_ROWS, compression="zstd")


def _scattered(path, count, random):
    """The first row's real numbers, each varied, so that they pack no better than real results."""
    first, factors = pq.read_table(path).slice(0, 1), random.lognormal(0, 0.7, count)
    varied = {}
    for field in first.schema:
        value = first[field.name][0].as_py()
        if pa.types.is_floating(field.type) and value and not field.name.endswith("_years"):
            varied[field.name] = value * factors * random.uniform(0.8, 1.2, count)
            if (years := field.name.replace("_generations", "_years")) in first.schema.names:
                varied[years] = varied[field.name] * first[years][0].as_py() / value
    return varied


def many_ages(folder, variants, populations=("all",), with_origins=False, **columns):
    """Each row has the first row's arrays, and each variant the first one's origins or none.
    Returns the variants' names."""
    random, count = np.random.default_rng(0), variants * len(populations)
    contigs = np.sort(random.integers(1, 23, variants))
    positions = random.choice(10**8, variants, replace=False) + 10**6
    positions = positions[np.lexsort((positions, contigs))]
    names = [f"{contig}:{position}:G" for contig, position in zip(contigs, positions, strict=True)]
    each = {"variant": names, "contig": contigs.astype(str), "position": positions}
    new = {name: np.repeat(values, len(populations)) for name, values in each.items()}
    new |= _scattered(folder / "ages.parquet", count, random) | {
        "population": np.tile(populations, variants),
        "frequency": random.random(count),
        "carriers": random.integers(3, 200, count),
        "window_start": new["position"] - random.integers(1, 10**6, count),
        "window_end": new["position"] + random.integers(1, 10**6, count),
    }
    rewrite(folder / "ages.parquet", np.zeros(count, int), **new | columns)
    _many_origins(folder, names if with_origins else [], populations)
    lengths = {"row": count, "variant_index": variants}
    for store in folder.glob("*.zarr"):
        root = zarr.open_group(store, use_consolidated=False)
        for name, array in list(root.arrays()):
            if (length := lengths.get(array.attrs["_ARRAY_DIMENSIONS"][0])) and array.size:
                first, attributes = array[0], dict(array.attrs)
                shape, rows = np.shape(first), 2**19 // max(np.size(first), 1)
                layout = {"shape": (length, *shape), "chunks": (rows, *shape), "dtype": array.dtype}
                longer = root.create_array(name, **layout, attributes=attributes, overwrite=True)
                longer[:] = np.broadcast_to(first, longer.shape)
        zarr.consolidate_metadata(store)
    return names


def _many_origins(folder, names, populations):
    for table in ("origins", "origin_members"):
        stored = pq.read_table(path := folder / f"{table}.parquet")["variant"].to_numpy()
        own = np.flatnonzero(stored == stored[:1])
        where = (
            {"populations": [",".join(populations)] * (own.size * len(names))}
            if table == "origins"
            else {
                "population": pa.array(populations).take(np.arange(own.size * len(names)) % len(populations))
            }
        )
        variant = pa.array(names, pa.string()).take(np.repeat(np.arange(len(names)), own.size))
        rewrite(path, np.tile(own, len(names)), variant=variant, **where)


def many_loci(folder, groups, loci):
    """Of this many genomes, each like the first. Returns the table."""
    random, count = np.random.default_rng(0), groups * loci
    names = [f"genome{number}" for number in range(groups)]
    first = pq.read_table(folder / "groups.parquet")["group"][0].as_py()
    for path in folder.glob("*.parquet"):
        if path.stem == "loci" or "group" not in pq.read_schema(path).names:
            continue
        own = np.flatnonzero(pq.read_table(path)["group"].to_numpy() == first)
        sizes = {"loci": [loci] * groups} if path.stem == "groups" else {}
        rewrite(path, np.tile(own, groups), group=np.repeat(names, own.size), **sizes)
    contigs, places = np.divmod(np.arange(loci), -(-loci // 22))
    starts = np.tile(places * 3_000, groups)
    new = _scattered(folder / "loci.parquet", count, random) | {
        "group": np.repeat(names, loci),
        "contig": np.tile((contigs + 1).astype(str), groups),
        "start": starts,
        "end": starts + 2_000,
        "callable_bp": np.minimum(random.integers(1, 4_000, count), 2_000),
        "differences": random.poisson(2, count).astype(float),
    }
    rewrite(folder / "loci.parquet", np.zeros(count, int), **new)
    return pq.read_table(folder / "loci.parquet").to_pandas()
