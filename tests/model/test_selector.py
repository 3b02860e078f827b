import pytest

from emberline.model.errors import InputError
from emberline.model.selector import Selector

LABELS = {"a": "1", "b": "3", "c": "xyz", "k8s.pod": 'é,"}', "région": "eu"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("{ }", True),
        ('{a="1",}', True),
        ('{a="1",b!="2",c=~"x.*"}', True),
        ('{a="1",b!="3",c=~"x.*"}', False),
        ('{c=~"y"}', False),
        ('{c!~"x|xyz"}', False),
        ('{missing=""}', True),
        ('{missing=~".+"}', False),
        ('{"k8s.pod"="\\u00e9,\\"}"}', True),
        ("{k8s.pod=~`.,\\S+`, région = 'eu'}", True),
    ],
)
def test_matching(text, expected):
    selector = Selector.parse(text)
    assert selector.matches(LABELS) is expected
    assert Selector.parse(str(selector)) == selector


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a="1"', "must be in braces"),
        ("{a=1}", "found a=1"),
        ('{a="1" b="2"}', "expected name"),
        ("{,}", "expected name"),
        ('{a=~"("}', "not a valid regular expression"),
        ('{a="\\d"}', "is no escape"),
        ('{a="\\ud800"}', "is no escape"),
    ],
)
def test_a_bad_selector_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Selector.parse(text)
