import sqlite3
import stat
from contextlib import closing

import pytest
from click.testing import CliRunner

from emberline.cli import main


@pytest.fixture
def token(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["token", *arguments, "--data", str(tmp_path)])

    return run


def test_create_list_and_revoke(token):
    assert token("create", "grafana", "--scope", "read", "--scope", "write").exit_code == 0
    assert token("create", "agents", "--scope", "write", "--tenant", "payments").exit_code == 0
    rows = [line.split()[:3] for line in token("list").output.splitlines()[1:]]
    assert rows == [["agents", "write", "payments"], ["grafana", "read,write", "any"]]
    assert token("revoke", "agents").exit_code == 0
    assert "agents" not in token("list").output


def test_the_secret_is_kept_nowhere(token, tmp_path):
    secret = token("create", "agents", "--scope", "write").output.strip()
    [file] = tmp_path.iterdir()
    assert len(secret) == 52
    assert secret[4:].encode() not in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("create", "agents", "--scope", "read"), 'already a token called "agents"'),
        (("create", "a b", "--scope", "read"), "cannot name a token"),
        (("create", "b", "--scope", "read", "--tenant", ".."), "cannot name a tenant"),
        (("revoke", "nobody"), 'no token called "nobody"'),
    ],
)
def test_mistakes_exit_with_2(token, arguments, cause):
    token("create", "agents", "--scope", "write")
    result = token(*arguments)
    assert result.exit_code == 2
    assert cause in result.output


def test_the_wrong_folder_is_not_an_empty_list(token):
    assert "is this the server's --data folder?" in token("list").output


def test_a_newer_or_damaged_file_is_refused(token, tmp_path):
    token("create", "one", "--scope", "read")
    with closing(sqlite3.connect(tmp_path / "access.db")) as database:
        database.executescript("UPDATE versions SET version = 2")
    assert "newer Emberline" in token("list").output
    (tmp_path / "access.db").write_bytes(b"not a database" * 100)
    assert "access.db is damaged (file is not a database)" in token("list").output
