"""Plans, batches, drives and collects work. The only layer that imports Dask."""
