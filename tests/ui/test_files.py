"""Files in and out: dropped, viewed, and exported."""

import re
import subprocess
import sys
from xml.etree import ElementTree

from playwright.sync_api import expect

from emberline.formats.detect import read_profile
from tests.profiles import stacks_of
from tests.server.harness import pprof
from tests.ui.shop import COMPARE, EXPLORE, NEW, OLD, seconds

EMBERLINE = [sys.executable, "-m", "emberline"]


def test_dropped_files_are_shown_and_compared_and_not_stored(user, client):
    user.visit(client.url)
    user.drop("bad.folded", b"a;b 12ms\n")
    expect(user.page.get_by_role("alert")).to_contain_text("bad.folded:1: expected a count")
    for name, samples, total in (("old.pprof", OLD, "7.5 s"), ("new.pprof", NEW, "22.5 s")):
        user.drop(name, pprof(samples))
        expect(user.page.locator(".summary:visible")).to_have_text(total)
    user.choose("Baseline", "old.pprof (pprof)")
    user.page.reload()
    user.wait()
    assert user.total() == seconds(7.5, 22.5)
    assert client.all_series() == []
    user.visit(client.url, view="files", opened="0123")
    expect(user.page.get_by_role("alert")).to_contain_text("no longer open")


def test_view_serves_files_with_negative_values(user, tmp_path):
    (tmp_path / "a.pprof").write_bytes(pprof({"main;up": 5, "main;down": -2}))
    (tmp_path / "b.pprof").write_bytes(pprof({"main;up": 10}))
    command = [*EMBERLINE, "view", "--no-browser", "a.pprof", "b.pprof"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as view:
        try:
            user.visit(re.search(r"http://\S+", view.stdout.readline()).group())
            assert user.total() == ["13 nanoseconds"]
            user.choose("File", "a.pprof (pprof)")
            assert user.point(0.9, 2).startswith("down Total −2 ns")  # noqa: RUF001
            expect(user.page.get_by_role("navigation")).to_have_text("Files")
        finally:
            view.terminate()
    assert view.returncode == 0


def test_exports(user, shop, tmp_path):
    user.visit(shop.url, **EXPLORE, filter='region="eu"')
    expected = {tuple(stack): 40 * value for stack, value in OLD}
    assert stacks_of(read_profile(user.export("pprof"))[1], lines=True) == expected
    assert user.export("Folded stacks").splitlines()[0] == b"main;parse;escape 60000000000"
    user.zoom(0.3, 2)
    words = " ".join(ElementTree.fromstring(user.export("SVG")).itertext())
    assert "render" in words and "parse" not in words

    user.visit(shop.url, **COMPARE, base_filter='region="eu"', new_filter='region="us"')
    served = user.table(), user.point(0.3, 2)
    (tmp_path / "diff.html").write_bytes(user.export("One offline page"))
    user.visit((tmp_path / "diff.html").as_uri())
    assert (user.table(), user.point(0.3, 2)) == served


def test_flame_and_diff_write_one_file_that_works_offline(user, tmp_path):
    (tmp_path / "old.pprof").write_bytes(pprof(OLD))
    (tmp_path / "new.pprof").write_bytes(pprof(NEW))
    for arguments in ("flame new.pprof -o flame.html", "diff old.pprof new.pprof -o diff.HTML"):
        subprocess.run([*EMBERLINE, *arguments.split()], cwd=tmp_path, check=True)
    user.page.context.set_offline(True)
    user.visit((tmp_path / "flame.html").as_uri())
    assert (user.page.title(), user.total()) == ("new.pprof", seconds(22.5))
    user.visit((tmp_path / "diff.HTML").as_uri())
    assert user.total() == seconds(7.5, 22.5)
    assert user.search("escape") == "60% (4.5 s) → 20% (4.5 s) matched"
