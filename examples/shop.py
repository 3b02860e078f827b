"""A small shop that serves made-up customers, profiled by the `pyroscope-io` client.

    python examples/shop.py --version 1.1

Version 1.1 adds coupons, and checks them in a needlessly slow way.
"""

import argparse
import contextlib
import hashlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

import pyroscope

VERSIONS = ("1.0", "1.1")
WORDS = ("red", "oak", "lamp", "desk", "wool", "rug", "tall", "mug", "iron", "shelf")


@dataclass(frozen=True)
class Product:
    name: str
    cents: int


CATALOG = [
    Product(" ".join(random.sample(WORDS, 3)), random.randrange(100, 50_000)) for _ in range(1500)
]
COUPONS = [f"save-{number:05}" for number in range(60_000)]


def score(product: Product, words: list[str]) -> int:
    return sum(word in product.name for word in words)


def rank_products(words: list[str]) -> list[Product]:
    return sorted(CATALOG, key=lambda product: score(product, words), reverse=True)


def format_price(cents: int) -> str:
    return f"${cents // 100:,}.{cents % 100:02}"


def render_page(products: list[Product]) -> str:
    return "".join(f"<li>{item.name}: {format_price(item.cents)}</li>" for item in products)


def sign_receipt(page: str) -> bytes:
    digest = page.encode()
    for _ in range(2000):
        digest = hashlib.sha256(digest).digest()
    return digest


def validate_coupon(code: str) -> bool:
    """The slow function: it tidies every known coupon on every call, where a set would do."""
    is_known = False
    for coupon in COUPONS:
        if coupon.strip().upper().replace("-", "") == code:
            is_known = True
    return is_known


class Shop:
    def __init__(self, version: str) -> None:
        self.has_coupons = version != VERSIONS[0]

    def browse(self) -> None:
        render_page(CATALOG)

    def search(self) -> None:
        render_page(rank_products(random.sample(WORDS, 2))[:200])

    def checkout(self) -> None:
        if self.has_coupons:
            validate_coupon(f"SAVE{random.randrange(99_999):05}")
        sign_receipt(render_page(random.sample(CATALOG, 5)))


def handle_request(handler: Callable[[], None]) -> None:
    with pyroscope.tag_wrapper({"endpoint": f"/{handler.__name__}"}):
        handler()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", choices=VERSIONS, default=VERSIONS[-1])
    parser.add_argument("--server", default="http://127.0.0.1:4040")
    arguments = parser.parse_args()
    pyroscope.configure(
        application_name="shop",
        server_address=arguments.server,
        tags={"version": arguments.version},
        upload_interval=5,
    )
    shop = Shop(arguments.version)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            handle_request(random.choice((shop.browse, shop.search, shop.checkout)))
            time.sleep(random.expovariate(50))


if __name__ == "__main__":
    main()
