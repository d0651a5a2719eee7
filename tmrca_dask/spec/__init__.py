"""Job and profile files, from YAML to validated objects."""
