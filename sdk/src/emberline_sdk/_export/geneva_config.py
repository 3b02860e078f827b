"""Geneva's config service, which says where to upload and gives the token for it."""

import base64
import json
import platform
import ssl
import tempfile
import time
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from emberline_sdk import _settings
from emberline_sdk._export.exporter import ExportError, SettingError
from emberline_sdk._export.http import Connection

_REFRESH_MARGIN = 300  # seconds before a token expires
_IDENTITY = base64.b64encode(b"Tenant=Default/Role=GcsClient/RoleInstance=GenevaUploader").decode()


class Grant(NamedTuple):
    gateway: str
    token: str
    expires: float  # seconds since 1970
    endpoint: str
    moniker: str


def required(name: str) -> str:
    if value := _settings.text(name):
        return value
    raise SettingError(f"{name} is not set")


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


class ConfigService:
    def __init__(self, credential: Any) -> None:
        url = required("GENEVA_ENDPOINT")
        self.environment = required("GENEVA_ENVIRONMENT")
        self.namespace = required("GENEVA_NAMESPACE")
        self.version = f"Ver{required('GENEVA_CONFIG_MAJOR_VERSION')}v0"
        self._region = required("GENEVA_REGION")
        self._group = _settings.text("GENEVA_ACCOUNT_GROUP")
        self._credential = credential
        tls = None
        if credential is not None:
            if not callable(getattr(credential, "get_token", None)):
                raise SettingError("geneva_credential has no method get_token")
            resource = required("GENEVA_MSI_RESOURCE").removesuffix("/.default").rstrip("/")
            self._scope = f"{resource}/.default"
        elif certificate := _settings.text("GENEVA_CERT_PATH"):
            tls = _client_tls(certificate, _settings.text("GENEVA_CERT_PASSWORD"))
        elif url.lower().startswith("https:"):
            raise SettingError("set GENEVA_CERT_PATH, or pass geneva_credential to configure()")
        self._connection = Connection(url, tls)
        self._path = "/".join(
            [
                self._connection.path.rstrip("/"),
                "api" if credential is None else "userapi",
                "agent/v3",
                quote(self.environment, safe=""),
                quote(required("GENEVA_ACCOUNT"), safe=""),
                "MonitoringStorageKeys/",
            ]
        )
        self._grant: Grant | None = None

    def close(self) -> None:
        self._connection.close()

    def forget(self) -> None:
        """Drop a token that the gateway refused."""
        self._grant = None

    def grant(self, timeout: float) -> Grant:
        if self._grant is None or time.time() >= self._grant.expires - _REFRESH_MARGIN:
            try:
                self._grant = self._fetch(timeout)
            except ExportError:
                # The margin is there so that the old token covers a failed refresh.
                if self._grant is None or time.time() >= self._grant.expires:
                    raise
            finally:
                self.close()
        return self._grant

    def _fetch(self, timeout: float) -> Grant:
        query = {
            "Namespace": self.namespace,
            "Region": self._region,
            "Identity": _IDENTITY,
            "OSType": platform.system(),
            "ConfigMajorVersion": self.version,
            "TagId": uuid.uuid4(),
        }
        headers = {
            "Accept": "application/json",
            "User-Agent": "GenevaUploader-0.1",
            "x-ms-client-request-id": str(uuid.uuid4()),
        }
        if self._credential is not None:
            try:
                headers["Authorization"] = f"Bearer {self._credential.get_token(self._scope).token}"
            except Exception as error:
                raise ExportError(f"the credential gave no token: {error}", retry=True) from error
        target = f"{self._path}?{urlencode(query)}"
        reply = self._connection.request("GET", target, headers, b"", timeout)
        if reply.status != 200:
            detail = reply.body[:300].decode(errors="replace")
            raise reply.failure(is_transient(reply.status), f"from the config service {detail}")
        try:
            return self._read(json.loads(reply.body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ExportError(f"the config service's reply is not usable: {error!r}") from error

    def _read(self, reply: Any) -> Grant:
        monikers = [
            key["AccountMonikerName"]
            for key in reply["StorageAccountKeys"]
            if key["IsPrimaryMoniker"] and self._group in ("", key["AccountGroupName"])
        ]
        if len(monikers) != 1:
            groups = sorted({key["AccountGroupName"] for key in reply["StorageAccountKeys"]})
            raise ExportError(
                f"GENEVA_ACCOUNT_GROUP={self._group} has {len(monikers)} primary monikers, "
                f"not one; the account's groups are {groups}"
            )
        info = reply["IngestionGatewayInfo"]
        gateway, token = info["Endpoint"], info["AuthToken"]
        expires = datetime.fromisoformat(info["AuthTokenExpiryTime"]).timestamp()
        return Grant(gateway, token, expires, _endpoint_claim(token) or gateway, monikers[0])


def _endpoint_claim(token: str) -> str | None:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["Endpoint"])
    return None


def _client_tls(path: str, password: str) -> ssl.SSLContext:
    """From a PKCS#12 file, or a PEM file with the certificate and its key."""
    tls = ssl.create_default_context()
    tls.maximum_version = ssl.TLSVersion.TLSv1_2  # as the reference client
    try:
        content = Path(path).read_bytes()
        if b"-----BEGIN" in content:
            tls.load_cert_chain(path, password=password)
        else:
            _load_pkcs12(tls, content, password)
    except ModuleNotFoundError as error:
        raise SettingError(f"{error}: install emberline-sdk[geneva]") from error
    except (OSError, ValueError) as error:
        raise SettingError(f"cannot load GENEVA_CERT_PATH={path}: {error}") from error
    return tls


def _load_pkcs12(tls: ssl.SSLContext, content: bytes, password: str) -> None:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.serialization import pkcs12

    key, certificate, chain = pkcs12.load_key_and_certificates(content, password.encode() or None)
    if key is None or certificate is None:
        raise ValueError("it needs both a certificate and a private key")
    # `ssl` reads keys only from files, so the key is written under a password used once.
    secret = uuid.uuid4().hex.encode()
    pem = serialization.Encoding.PEM
    with tempfile.NamedTemporaryFile() as file:
        encryption = serialization.BestAvailableEncryption(secret)
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption))
        file.writelines(link.public_bytes(pem) for link in [certificate, *chain])
        file.flush()
        tls.load_cert_chain(file.name, password=secret)
