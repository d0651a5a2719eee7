"""Our VCF Zarr stores: their layout, the notes kept beside them, and fast reading."""
