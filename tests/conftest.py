import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would each program that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data that TMRCA_TEST_DATA names."""
    folder = os.environ.get("TMRCA_TEST_DATA")
    if not folder:
        pytest.skip("TMRCA_TEST_DATA is not set")
    return Path(folder).resolve()
