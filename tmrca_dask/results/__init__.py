"""What a run stores: parts, tables, provenance and the report."""
