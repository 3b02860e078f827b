from contextlib import closing

import pytest

from tests.cluster.services import Services


@pytest.fixture(scope="session")
def services():
    with closing(Services()) as started:
        yield started


@pytest.fixture
def location(services):
    return services.new_location()
