"""Statistical verification against known truth, too slow for the test suite."""
