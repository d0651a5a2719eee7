"""Where records come from: VCF text, BCF, and VCF Zarr that other programs wrote."""
