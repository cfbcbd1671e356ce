import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of reference material, which is not part of the repository."""
    folder = os.environ.get("DEEPCRAZYHOUSE_CORPUS")
    if not folder:
        pytest.skip("DEEPCRAZYHOUSE_CORPUS is not set")
    return Path(folder).resolve()
