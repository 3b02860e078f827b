import doctest
import time
from pathlib import Path

from tests.server.harness import serving

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def fill(client):
    for region in ("north", "south"):
        client.push(
            {"main;parse": 2 * 10**9, "main;draw": 5 * 10**9}, time.time() - 9, region=region
        )


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path / "emberline-data") as stopped:
        fill(stopped)
    with serving(tmp_path / "running") as client:
        fill(client)
        names = {"url": client.url}
        failed, tried = doctest.testfile(str(PAGE), False, globs=names, encoding="utf-8")
    assert tried == PAGE.read_text().count(">>>")
    assert not failed
