"""A pytest plugin with what numba-cuda's own tests need in order to run from its wheel."""

import pytest


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request: pytest.FixtureRequest) -> None:
    """The wheel lacks the `conftest.py` that has this fixture."""
    request.cls._dump_failed_filechecks = False
