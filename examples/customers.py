"""The shop's made-up customers. One checkout in twenty has a coupon, and so takes the slow path."""

import itertools
import random
import time
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode, urlsplit

from shop import VERSIONS, WORDS

REQUESTS_A_SECOND = 50


def visit(shops: Mapping[str, str]) -> None:
    """Sends requests to each version's address in turn, for good."""
    connections = {name: HTTPConnection(urlsplit(url).netloc) for name, url in shops.items()}

    def ask(version: str, method: str, path: str, **query: str) -> None:
        connection = connections[version]
        try:
            connection.request(method, f"{path}?{urlencode(query)}")
            connection.getresponse().read()
        except (OSError, HTTPException):
            connection.close()
        time.sleep(random.expovariate(REQUESTS_A_SECOND))

    for number in itertools.count(1):
        version = VERSIONS[-1 - number % len(VERSIONS)]
        words = random.sample(WORDS, 2)
        if random.random() < 0.5:
            ask(version, "GET", "/products")
        if random.random() < 0.5:
            ask(version, "GET", "/search", q=" ".join(words))
        order = {"q": words[0], "card": "foreign" if random.random() < 0.01 else "local"}
        if number % 20 == 0:
            order["coupon"] = f"SAVE{random.randrange(1_000_000):06}"
        ask(version, "POST", "/checkout", **order)
