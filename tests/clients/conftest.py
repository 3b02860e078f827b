import contextlib

import pytest

from emberline.server.access import Scope, Tokens, open_access
from tests.server.harness import serve_command


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A client of a server that asks for tokens. `write_token` is for the profilers."""
    data = tmp_path_factory.mktemp("data")
    with contextlib.closing(open_access(data)) as database:
        write_token = Tokens(database).create("agents", [Scope.WRITE])
        token = Tokens(database).create("grafana", [Scope.READ, Scope.WRITE])
    with serve_command(data) as client:
        client.headers = {"authorization": f"Bearer {token}"}
        client.token, client.write_token = token, write_token
        yield client
