"""A small web shop, written against OpenTelemetry's API and run on Emberline's SDK.

    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4040 python examples/shop.py --version 1.1

Version 1.1 adds coupons, and checks them in a needlessly slow way.
"""

import argparse
import contextlib
import hashlib
import logging
import os
import random
import socket
from dataclasses import dataclass

import emberline_sdk
import uvicorn
from opentelemetry import propagate, trace
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

VERSIONS = ("1.0", "1.1")
WORDS = ("red", "oak", "lamp", "desk", "wool", "rug", "tall", "mug", "iron", "shelf")

log = logging.getLogger("shop")


@dataclass(frozen=True)
class Product:
    name: str
    cents: int


CATALOG = [
    Product(" ".join(random.sample(WORDS, 3)), random.randrange(100, 50_000)) for _ in range(1500)
]
COUPONS = [f"save-{number:06}" for number in range(900_000)]


def score(product: Product, words: list[str]) -> int:
    return sum(word in product.name for word in words)


def rank_products(words: list[str]) -> list[Product]:
    return sorted(CATALOG, key=lambda product: score(product, words), reverse=True)


def format_price(cents: int) -> str:
    return f"${cents // 100:,}.{cents % 100:02}"


def render_page(products: list[Product]) -> str:
    return "".join(f"<li>{item.name}: {format_price(item.cents)}</li>" for item in products)


def sign_receipt(page: str, rounds: int) -> str:
    digest = page.encode()
    for _ in range(rounds):
        digest = hashlib.sha256(digest).digest()
    return digest.hex()


def validate_coupon(code: str) -> bool:
    """The slow function: it tidies every known coupon on every call, where a set would do."""
    is_known = False
    for coupon in COUPONS:
        if coupon.strip().upper().replace("-", "") == code:
            is_known = True
    return is_known


class Shop:
    def __init__(self, version: str, signing_rounds: int = 4000) -> None:
        self.tracer = trace.get_tracer("shop")
        self.has_coupons = version != VERSIONS[0]
        self.signing_rounds = signing_rounds

    async def browse(self, request: Request) -> Response:
        with self.tracer.start_as_current_span("render", attributes={"products": len(CATALOG)}):
            return HTMLResponse(render_page(CATALOG))

    async def search(self, request: Request) -> Response:
        words = request.query_params.get("q", "").split()
        with self.tracer.start_as_current_span("rank", attributes={"words": words}):
            found = rank_products(words)[:200]
        log.info("showing %d products for %s", len(found), " ".join(words))
        with self.tracer.start_as_current_span("render", attributes={"products": len(found)}):
            return HTMLResponse(render_page(found))

    async def checkout(self, request: Request) -> Response:
        with self.tracer.start_as_current_span("load cart"):
            cart = rank_products([request.query_params.get("q", "")])[:5]
        cents = sum(item.cents for item in cart)
        log.info("the cart comes to %s", format_price(cents), extra={"items": len(cart)})
        if self.has_coupons and (code := request.query_params.get("coupon")):
            with self.tracer.start_as_current_span("apply coupon", attributes={"coupon": code}):
                if validate_coupon(code):
                    cents -= cents // 10
                    log.info("coupon %s takes 10%% off", code)
                else:
                    log.warning("coupon %s is unknown", code)
        with self.tracer.start_as_current_span("charge card", attributes={"cents": cents}) as span:
            if request.query_params.get("card") == "foreign":
                span.set_status(trace.StatusCode.ERROR, "the bank did not answer")
                log.error("could not charge %s: the bank did not answer", format_price(cents))
                return HTMLResponse("Please try again.", status_code=502)
            signature = sign_receipt(render_page(cart), self.signing_rounds)
        log.info("charged %s", format_price(cents), extra={"receipt": signature[:12]})
        return HTMLResponse(signature)


def traced(shop: Shop) -> ASGIApp:
    """A span for each request. `opentelemetry-instrument` can add these to a program for you."""
    routes = [
        Route("/products", shop.browse),
        Route("/search", shop.search),
        Route("/checkout", shop.checkout, methods=["POST"]),
    ]
    paths = {route.path for route in routes}
    app = Starlette(routes=routes)

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def note_status(message: Message) -> None:
            if status := message.get("status"):
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)
            await send(message)

        method, path = scope["method"], scope["path"]
        with shop.tracer.start_as_current_span(
            f"{method} {path}" if path in paths else method,
            propagate.extract(Request(scope).headers),
            trace.SpanKind.SERVER,
            {"http.request.method": method, "url.path": path},
        ) as span:
            await app(scope, receive, note_status)

    return handle_request


def serve(shop: Shop, port: int = 0) -> None:
    """Prints its address first."""
    log.setLevel(logging.INFO)
    log.addHandler(logging.NullHandler())
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(traced(shop), lifespan="off", log_level="warning", access_log=False)
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", choices=VERSIONS, default=VERSIONS[-1])
    parser.add_argument("--port", type=int, default=0, help="by default, any that is free")
    arguments = parser.parse_args()
    os.environ["OTEL_SERVICE_NAME"] = "shop"
    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = f"version={arguments.version}"
    os.environ.setdefault("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4040")
    os.environ.setdefault("PYROSCOPE_UPLOAD_INTERVAL", "3")
    emberline_sdk.configure()
    serve(Shop(arguments.version), arguments.port)


if __name__ == "__main__":
    main()
