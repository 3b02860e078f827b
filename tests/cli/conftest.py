import json

import pytest
from click.testing import CliRunner

from emberline.cli import main
from emberline.formats.pprof_writer import write_pprof
from tests.profiles import make_profile


class Commands:
    def run(self, *arguments, **more):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **more)

    def __call__(self, *arguments, **more):
        """What a command that succeeds prints."""
        result = self.run(*arguments, **more)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments, **more):
        return json.loads(self(*arguments, "--json", **more))

    def rows(self, *arguments, **more):
        """{name: (self, total)} of `top` or `query`."""
        functions = self.json(*arguments, **more)["functions"]
        return {row["name"]: (row["self"], row["total"]) for row in functions}

    def error(self, *arguments, **more):
        result = self.run(*arguments, **more)
        assert (result.exit_code, result.stdout) == (2, ""), result.output
        return result.stderr


@pytest.fixture
def emberline(tmp_path, monkeypatch):
    """Runs commands in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("SERVER", "TOKEN", "TENANT"):
        monkeypatch.delenv(f"EMBERLINE_{name}", raising=False)
    return Commands()


@pytest.fixture
def file(tmp_path):
    """Writes text as it is, and samples as pprof. Gives the file's name."""

    def write(name, content, **fields):
        is_text = isinstance(content, str)
        data = content.encode() if is_text else write_pprof(make_profile(content, **fields))
        (tmp_path / name).write_bytes(data)
        return name

    return write
