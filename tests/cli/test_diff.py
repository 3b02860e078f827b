from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from emberline.model.profile import SampleType
from emberline.query.compare import compare
from emberline.query.noise import draws
from tests.profiles import CPU, make_profile

BASE = "main;parse 1000\nmain;draw 9000\n"
SLOWER = "main;parse 2250\nmain;draw 9000\n"
COUNT, BYTES = SampleType("samples", "count"), SampleType("space", "bytes")
MS = 10**6


@pytest.fixture
def gate(emberline, file):
    def run(base, new, *flags):
        sides = file("base", base), file("new", new)
        return emberline.run("diff", *sides, "--fail-above", *flags)

    return run


def test_shares_and_absolute_values(emberline, file):
    sides = file("base", BASE), file("new", SLOWER)
    found = emberline.json("diff", *sides, "--absolute", "--limit", "1")
    assert found == {
        "type": "samples",
        "unit": "count",
        "absolute": True,
        "base_total": 10000,
        "new_total": 11250,
        "functions": [
            {"name": "parse"}
            | {"base_self": 1000, "new_self": 2250, "self_change": 12.5}
            | {"base_total": 1000, "new_total": 2250, "total_change": 12.5}
        ],
    }
    shares = {
        row["name"]: row["self_change"] for row in emberline.json("diff", *sides)["functions"]
    }
    assert shares == {"parse": 10, "draw": -10, "main": 0}


def test_a_slower_function_fails(gate):
    result = gate(BASE, SLOWER, "5%")
    assert result.exit_code == 1
    assert "  parse: self 10.0% → 20.0% (+10.0%)" in result.stdout.splitlines()
    assert gate(BASE, SLOWER, "10").exit_code == 0
    assert gate(BASE, SLOWER, "10", "--absolute").exit_code == 1
    assert gate(SLOWER, BASE, "1", "--absolute").exit_code == 0


def test_growth_spread_over_many_callees_fails(gate):
    def profile(each):
        return "draw 9000\n" + "".join(f"parse;step{n} {each}\n" for n in range(100))

    assert "parse: total" in gate(profile(11), profile(23), "5").stdout


def test_a_longer_run_is_no_regression_in_share(gate):
    longer = "main;parse 3000\nmain;draw 27000\n"
    assert gate(BASE, longer, "0").exit_code == 0
    assert gate(BASE, longer, "5", "--absolute").exit_code == 1


def test_too_few_samples_pass_and_say_so(gate):
    result = gate("a 2\nb 8\n", "a 5\nb 5\n", "5")
    assert result.exit_code == 0
    assert "With about 10 and 10 samples" in result.stdout


def test_a_share_that_grew_by_others_shrinking_is_explained(gate):
    assert "--absolute" in gate(BASE, "main;parse 1000\nmain;draw 1000\n", "5").stdout


@pytest.mark.parametrize("flags", [[], ["--absolute"]])
def test_the_same_and_an_empty_side(emberline, file, flags):
    some, empty = file("a.pprof", {"a": 5}), file("b.pprof", {})
    for sides, change in ((some, some), 0), ((some, empty), -100), ((empty, some), 100):
        [row] = emberline.json("diff", *sides, *flags)["functions"]
        assert row["self_change"] == change
    assert "Nothing changed" in emberline("diff", empty, empty, *flags, "-o", "a.svg")
    assert "no samples" in emberline.error("diff", some, empty, "--fail-above", "1", *flags)


def test_what_cannot_be_compared(emberline, file):
    time, size = file("a", {"a": 5}), file("b", {"a": 5}, types=(SampleType("cpu", "bytes"),))
    assert "different units" in emberline.error("diff", time, size)
    assert "negative" in emberline.error("diff", time, file("c", {"a": -1}), "--fail-above", "1")
    assert "percentage" in emberline.error("diff", time, time, "--fail-above", "nan")
    assert "for a query" in emberline.error("diff", time, time, "--base-from", "now-1h")
    micro = file("d", {"a": 5}, types=(SampleType("cpu", "microseconds"),))
    assert emberline.json("diff", time, micro)["new_total"] == 5000


def test_names_stay_text_in_markdown_and_svg(emberline, file, tmp_path):
    names = ["[e](f)``", "`<img src=x>` **c** @d", "a|b", "g\\|h"]
    base = file("a", {"z": 9000 * 10 * MS})
    new = file("b", [([name], 1000 * 10 * MS) for name in names])
    result = emberline.run("diff", base, new, "--markdown", "--fail-above", "5", "-o", "a.svg")
    assert result.exit_code == 1
    tokens = MarkdownIt("commonmark").enable("table").parse(result.stdout)
    inline = [child for token in tokens for child in token.children or ()]
    assert [one.content for one in inline if one.type == "code_inline"] == [
        *names,
        "cpu",
        "z",
        *names,
    ]
    assert {one.type for one in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert names[1] in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


HEAP = tuple(
    SampleType(f"{stem}_{name}", unit)
    for stem in ("alloc", "inuse")
    for name, unit in (("objects", "count"), ("space", "bytes"))
)


@pytest.mark.parametrize(
    ("values", "fields", "expected"),
    [
        ([9000, 1000], {"types": (COUNT,)}, [9000, 1000]),
        ([501 * MS, 40 * MS], {"types": (COUNT,)}, [501, 40]),
        ([(3, 31), (1, 7)], {"types": (COUNT, CPU), "default_type": 1}, [3, 1]),
        ([30 * MS], {"period": 1000, "period_type": SampleType("cpu", "microseconds")}, [30]),
        ([MS, MS, 7 * MS], {}, [1, 1, 7]),
        ([9000 * MS, 1000 * MS], {}, [900, 100]),
        ([99, 100, 800], {"types": (BYTES,)}, [1, 1, 8]),
        (
            [(9000, 5120, 900, 1024)],
            {"types": HEAP, "default_type": 2, "period": 512, "period_type": BYTES},
            [2],
        ),
    ],
)
def test_values_are_turned_back_into_draws(values, fields, expected):
    profile = make_profile([("a", value) for value in values], **fields)
    assert draws(profile).tolist() == expected


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(
    ("sizes", "periods"),
    [((3000, 3000), (MS, MS)), ((30_000, 300), (MS // 10, 10 * MS))],
)
def test_noise_alone_rarely_fails_however_many_functions(sizes, periods, absolute):
    """Even with no threshold. A test of each function at 1% would fail most of these."""
    random = np.random.default_rng(1)
    shares = 1 / np.arange(1, 201)
    shares /= shares.sum()

    def run(side, slower=1):
        counts = random.poisson(shares * sizes[side] * np.where(np.arange(200) == 1, slower, 1))
        samples = {f"main;f{n}": int(count) * periods[side] for n, count in enumerate(counts)}
        return [make_profile(samples, period=periods[side], period_type=CPU)]

    def failures(runs, slower):
        return sum(
            compare(run(0), run(1, slower), absolute).regressions(0).any() for _ in range(runs)
        )

    assert failures(100, slower=1) <= 3
    assert failures(10, slower=3) >= 9
