import pytest

from tests.server.harness import serving


@pytest.fixture
def client(tmp_path):
    """Of a new, empty server."""
    with serving(tmp_path) as client:
        yield client
