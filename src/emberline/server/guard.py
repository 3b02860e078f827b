"""Who may do what: tokens and tenants, and what keeps other web sites out."""

import base64
from collections.abc import Mapping
from functools import lru_cache

from emberline.model.errors import InputError
from emberline.model.query import DEFAULT_TENANT
from emberline.server.access import Scope, Token, Tokens, check_name
from emberline.server.failures import HttpError
from emberline.server.options import ServerOptions, ip_address

# Names in lower case.
Headers = Mapping[str, str]

# Names that public DNS cannot hold, so that no web site can be served from one.
_PRIVATE_SUFFIXES = (".local", ".internal", ".svc")


class Guard:
    """The checks that every request passes, on either port."""

    def __init__(self, tokens: Tokens, options: ServerOptions) -> None:
        self._tokens = tokens
        self._options = options
        self._locked = False
        self._is_own_host = lru_cache(maxsize=64)(self._names_this_server)
        if options.is_exposed and not options.no_auth and not self.needs_token():
            raise InputError(
                "listening beyond loopback needs a token: make one with `emberline token create`, "
                "or pass --no-auth to let in everyone who can reach the port"
            )

    def needs_token(self) -> bool:
        # Once locked, always locked: revoking the last token must not open a running server.
        if not self._locked and not self._options.no_auth:
            self._locked = bool(self._tokens.all())
        return self._locked

    def check_site(self, method: str, headers: Headers) -> None:
        """Refuse what a browser sends on behalf of another site."""
        host = headers.get("host", "").lower()
        if not self._is_own_host(host) and not self.needs_token():
            raise HttpError(
                403,
                f'"{host}" is not a name of this server, which has no tokens; '
                "add the name with --allow-host, or use tokens",
            )
        if method in ("GET", "HEAD"):
            return
        if site := headers.get("sec-fetch-site"):
            is_foreign = site not in ("same-origin", "none")
        else:
            is_foreign = "origin" in headers and headers["origin"].partition("://")[2] != host
        if is_foreign:
            raise HttpError(403, "a request from another web site (cross-origin) is refused")

    def admit(self, headers: Headers, scope: Scope, whole_server: bool = False) -> str:
        """The tenant that the request acts for. Raises if it may not do what `scope` covers."""
        token = self._token(headers.get("authorization", "")) if self.needs_token() else None
        if token and not token.allows(scope):
            raise HttpError(403, f'the token "{token.name}" does not have the {scope} scope')
        asked = headers.get("x-scope-orgid") if self._options.multi_tenant else None
        if token and token.tenant:
            if whole_server or (asked and asked != token.tenant):
                raise HttpError(
                    403, f'the token "{token.name}" reaches only the tenant "{token.tenant}"'
                )
            return token.tenant
        if whole_server or not self._options.multi_tenant:
            return DEFAULT_TENANT
        if not asked:
            raise _unauthenticated("no tenant: name one in the X-Scope-OrgID header")
        if "|" in asked:
            raise HttpError(501, "a request can name only one tenant in X-Scope-OrgID")
        return check_name(asked, "tenant")

    def _token(self, authorization: str) -> Token:
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() == "basic":
            try:
                user, _, password = base64.b64decode(secret).decode().partition(":")
            except ValueError:
                raise _unauthenticated("the Basic credentials are not valid base64") from None
            secret = password or user
        elif scheme.lower() != "bearer":
            raise _unauthenticated("this server needs a token, as Bearer or as a Basic password")
        token = self._tokens.find(secret.strip())
        if token is None:
            raise _unauthenticated("the token is unknown or was revoked")
        return token

    def _names_this_server(self, host: str) -> bool:
        """False for a name that another site could point here (DNS rebinding)."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        allowed = {known.lower() for known in self._options.allow_host}
        allowed |= {"localhost", self._options.listen.host.lower()}
        if name in allowed or "*" in allowed or name.endswith(".localhost"):
            return True
        if (address := ip_address(name)) is not None:
            return address.is_loopback or self._options.is_exposed
        return self._options.is_exposed and ("." not in name or name.endswith(_PRIVATE_SUFFIXES))


def _unauthenticated(message: str) -> HttpError:
    # Not Basic: a browser would ask for a password itself, over the page's own sign-in.
    return HttpError(401, message, {"www-authenticate": 'Bearer realm="emberline"'})
