"""One kept-alive HTTP connection, on the standard library alone."""

import base64
import encodings.idna  # noqa: F401 (else the worker imports it, and a fork may catch it midway)
import http.client
import os
import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from emberline_sdk._export.exporter import ExportError, SettingError

_MAX_REPLY = 4 * 2**20


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float | None

    def failure(self, retry: bool, detail: str = "") -> ExportError:
        detail = detail or self.body[:300].decode(errors="replace").strip()
        reason = f"HTTP {self.status} {detail}".strip()
        return ExportError(reason, retry=retry, retry_after=self.retry_after)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Connection:
    """To an `http`, `https` or `unix` URL. Connects when first used, and after any failure."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        self._url = _split(url)
        self._tls = tls
        if self._url.scheme == "https" and tls is None:
            self._tls = ssl.create_default_context()
        self._proxy = _proxy_for(self._url)
        self._open: http.client.HTTPConnection | None = None
        self.path = "" if self._url.scheme == "unix" else self._url.path
        self.query = self._url.query
        self._address = self._url.netloc.rpartition("@")[2] or self._url.path

    def close(self) -> None:
        """Also safe after a fork: it writes nothing, and takes no lock."""
        if self._open is not None and self._open.sock is not None:
            self._open.sock.close()
        self._open = None

    def request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | memoryview,
        timeout: float,
    ) -> Reply:
        headers = {**_basic("Authorization", self._url), **headers}
        if self._proxy and self._url.scheme == "http":
            target = f"http://{self._address}{target}"
            headers |= _basic("Proxy-Authorization", self._proxy)
        try:
            connection = self._open = self._open or self._connect()
            connection.timeout = timeout
            if connection.sock is not None:
                connection.sock.settimeout(timeout)
            connection.request(method, target, body or None, headers)
            with connection.getresponse() as response:
                content = response.read(_MAX_REPLY)
                if not response.isclosed():
                    self.close()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            hopeless = isinstance(error, ssl.SSLCertVerificationError | http.client.InvalidURL)
            raise ExportError(f"{self._address}: {error}", retry=not hopeless) from error
        except BaseException:
            self.close()
            raise
        return Reply(response.status, content, _seconds(response.getheader("Retry-After")))

    def _connect(self) -> http.client.HTTPConnection:
        url, via = self._url, self._proxy or self._url
        if url.scheme == "unix":
            return _UnixConnection(url.path)
        if url.scheme == "http":
            return http.client.HTTPConnection(*_host_and_port(via))
        connection = http.client.HTTPSConnection(*_host_and_port(via), context=self._tls)
        if self._proxy:
            connection.set_tunnel(*_host_and_port(url), _basic("Proxy-Authorization", via))
        return connection


def tls_context(authority: str = "", certificate: str = "", key: str = "") -> ssl.SSLContext:
    """From the paths of PEM files. Without an authority, the system's are trusted."""
    try:
        tls = ssl.create_default_context(cafile=authority or None)
        if certificate:
            # With no password given, OpenSSL would ask the terminal for one.
            tls.load_cert_chain(certificate, key or None, password="")
    except OSError as error:
        files = ", ".join(filter(None, (authority, certificate, key)))
        raise SettingError(f"cannot load {files}: {error}") from error
    return tls


def _split(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "unix" and parts.path:
            return parts
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise SettingError(f"expected an http:// or https:// URL, found {url.rpartition('@')[2]!r}")


def _host_and_port(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if url.hostname in (None, "localhost", "127.0.0.1", "::1"):
        return None
    name = f"{url.scheme}_proxy"
    proxy = os.environ.get(name) or os.environ.get(name.upper())
    if not proxy:
        return None
    from urllib.request import proxy_bypass

    if proxy_bypass(url.netloc.rpartition("@")[2]):
        return None
    return _split(proxy if "://" in proxy else f"http://{proxy}")


def _basic(header: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    secret = unquote(f"{url.username}:{url.password or ''}").encode()
    return {header: f"Basic {base64.b64encode(secret).decode()}"}


def _seconds(retry_after: str | None) -> float | None:
    """A Retry-After header, which is seconds or a date."""
    if retry_after:
        with suppress(ValueError, OverflowError):
            if retry_after.strip().isdigit():
                return float(retry_after)
            return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
