"""The samples that the real sampler pushed to a receiver."""

import gzip
from collections import defaultdict
from typing import NamedTuple

from emberline_sdk._core.reader import fields_of

PUSH = "/push.v1.PusherService/Push"


class Sample(NamedTuple):
    functions: set[str]
    labels: dict[str, str]  # the series' and the sample's
    seconds: float


def _message(data):
    fields = defaultdict(list)
    for number, value in fields_of(data):
        fields[number].append(value)
    return fields


def _numbers(values):
    """Of a repeated field, packed or not."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        number = shift = 0
        for byte in value:
            number, shift = number | (byte & 127) << shift, shift + 7
            if byte < 128:
                yield number
                number = shift = 0


def _samples_of(pprof, series_labels):
    profile = _message(pprof)
    text = [string.decode() for string in profile[6]]
    names = {one[1][0]: text[one[2][0]] for one in map(_message, profile[5])}
    places = {one[1][0]: names[_message(one[4][0])[1][0]] for one in map(_message, profile[4])}
    for sample in map(_message, profile[2]):
        labels = {text[one[1][0]]: text[one[2][0]] for one in map(_message, sample[3])}
        functions = {places[place] for place in _numbers(sample[1])}
        yield Sample(functions, series_labels | labels, next(_numbers(sample[2])) / 1e9)


def samples(receiver):
    found = []
    for request in receiver.requests:
        if request.path == PUSH:
            for series in map(_message, _message(gzip.decompress(request.body))[1]):
                labels = {
                    one[1][0].decode(): one[2][0].decode() for one in map(_message, series[1])
                }
                for profile in series[2]:
                    found += _samples_of(_message(profile)[1][0], labels)
    return found
