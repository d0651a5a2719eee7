"""What every layer shares: errors, identity, storage and the numba decorator."""
