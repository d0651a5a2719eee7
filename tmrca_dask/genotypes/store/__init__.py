"""Our VCF Zarr stores: their schema, the notes kept beside them, and fast reading."""
