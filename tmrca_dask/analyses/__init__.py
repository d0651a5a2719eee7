"""The science: one folder for each `kind`, behind the contract in `contract.py`."""
