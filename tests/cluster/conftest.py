from contextlib import closing

import pytest

from emberline.store.options import StoreOptions
from tests.cluster.services import Services
from tests.stores import push

BY_HAND = StoreOptions(background=False)


@pytest.fixture(scope="session")
def services():
    with closing(Services()) as started:
        yield started


@pytest.fixture
def location(services):
    return services.new_location()


@pytest.fixture
def one(location):
    with location.open(BY_HAND) as store:
        yield store


@pytest.fixture
def other(location, one):
    with location.open(BY_HAND) as store:
        yield store


def flushed(store, *arguments, **fields):
    push(store, *arguments, **fields)
    store.writer.flush_all()
