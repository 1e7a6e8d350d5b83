import os

import pytest


@pytest.fixture(scope="session")
def binary():
    return os.path.abspath(os.environ["MASTHEAD"])
