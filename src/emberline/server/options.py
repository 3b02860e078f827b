"""What `emberline serve` can be told, other than the store's options."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from emberline.model.errors import InputError
from emberline.model.times import MINUTE, SECOND


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """`HOST:PORT`, with an IPv6 host in brackets. No host is every IPv4 interface."""
        host, colon, port = text.rpartition(":")
        if not (colon and port.isascii() and port.isdigit() and len(port) < 6) or int(port) > 65535:
            raise InputError(f'"{text}" is not an address: expected one such as 127.0.0.1:4040')
        return cls(host.strip("[]") or "0.0.0.0", int(port))

    @property
    def is_loopback(self) -> bool:
        address = ip_address(self.host)
        return self.host == "localhost" if address is None else address.is_loopback

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


DEFAULT_ADDRESS = Address("127.0.0.1", 4040)


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Each field is a flag. Durations are in nanoseconds."""

    listen: Address = DEFAULT_ADDRESS
    grpc_listen: Address | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    no_auth: bool = False
    allow_host: tuple[str, ...] = ()
    multi_tenant: bool = False
    upload_timeout: int = 10 * SECOND
    query_timeout: int = 5 * MINUTE

    @property
    def is_exposed(self) -> bool:
        """Whether another machine could connect."""
        addresses = (self.listen, self.grpc_listen or self.listen)
        return not all(address.is_loopback for address in addresses)
