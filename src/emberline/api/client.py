"""Talks to a server over HTTP, and turns every failure into one clear message."""

import base64
import http.client
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import unquote, urlencode, urlsplit

import orjson

from emberline.formats.gzip import inflate
from emberline.model.errors import EmberlineError, InputError, UnavailableError

_TIMEOUT_SECONDS = 600  # of silence; the server's own deadlines are shorter
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ADVICE = {401: " (see --token and --tenant)"}

Parameters = Mapping[str, object]
Body = tuple[bytes, str]  # and its content type


class Client:
    """A server's address and credentials. A user and password in the URL are sent as Basic."""

    def __init__(self, url: str, token: str | None = None, tenant: str | None = None) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or parts.query or parts.fragment:
            raise InputError("the server's address must be a URL such as http://127.0.0.1:4040")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._headers = {"Accept": "*/*; allow-utf8-labelnames=true"}
        if parts.username is not None:
            user = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(user.encode()).decode()}"
        if token:
            self._headers["Authorization"] = f"Bearer {_header_value(token, 'token')}"
        if tenant:
            self._headers["X-Scope-OrgID"] = _header_value(tenant, "tenant")
        proxies = urllib.request.ProxyHandler({} if parts.hostname in _LOOPBACK else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def get(self, path: str, parameters: Parameters | None = None) -> Any:
        """The JSON that a GET answers with."""
        return self._json(self.read("GET", path, parameters))

    def post(self, path: str, message: object = None, parameters: Parameters | None = None) -> Any:
        """The JSON that a POST of JSON answers with. This is also how Connect is called."""
        body = orjson.dumps(message or {}), "application/json"
        return self._json(self.read("POST", path, parameters, body))

    def read(
        self,
        method: str,
        path: str,
        parameters: Parameters | None = None,
        body: Body | None = None,
    ) -> bytes:
        """The whole answer, inflated if it is gzip."""
        with self.open(method, path, parameters, body) as response:
            return inflate(response.read())

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        parameters: Parameters | None = None,
        body: Body | None = None,
    ) -> Iterator[BinaryIO]:
        """A successful answer, as a stream."""
        query = f"?{urlencode(parameters, doseq=True, errors='replace')}" if parameters else ""
        headers = self._headers | ({} if body is None else {"Content-Type": body[1]})
        data = None if body is None else body[0]
        request = urllib.request.Request(self.url + path + query, data, headers, method=method)
        try:
            response = self._opener.open(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            with error:
                raise self._refusal(error) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._unreachable(getattr(error, "reason", None) or error) from None
        with response:
            try:
                yield response
            except (ConnectionError, TimeoutError, http.client.HTTPException) as error:
                raise UnavailableError(f"{self.url}: the answer was cut short: {error}") from None

    def _json(self, data: bytes) -> Any:
        try:
            return orjson.loads(data)
        except ValueError:
            raise InputError(f"{self.url} did not answer as an Emberline server does") from None

    def _refusal(self, error: urllib.error.HTTPError) -> EmberlineError:
        try:
            cause = str(orjson.loads(error.read())["message"])
        except (ValueError, LookupError, TypeError, OSError, http.client.HTTPException):
            cause = f"{error.code} {error.reason}"
        if location := error.headers.get("location"):
            cause += f", to {location}; give that server's address"
        kind = UnavailableError if error.code >= 500 or error.code == 429 else InputError
        return kind(f"{self.url}: {cause}{_ADVICE.get(error.code, '')}")

    def _unreachable(self, reason: object) -> UnavailableError:
        if isinstance(reason, ConnectionRefusedError):
            return UnavailableError(
                f"no server answers at {self.url}: start one with `emberline serve`, "
                "or give its address with --server"
            )
        cause = getattr(reason, "strerror", None) or reason
        return UnavailableError(f"cannot reach {self.url}: {cause}")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would hand the token to another host, and turn a push into an empty GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _header_value(text: str, what: str) -> str:
    text = text.strip()
    if not (text.isascii() and text.isprintable()):
        raise InputError(f"the {what} has characters that no {what} has")
    return text
