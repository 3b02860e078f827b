"""Unary calls of the Connect protocol: https://connectrpc.com/docs/protocol/#unary-request"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from starlette.responses import Response

from emberline.formats.gzip import inflate
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import MIB
from emberline.server.access import Scope
from emberline.server.call import Call, Route
from emberline.server.failures import HttpError
from emberline.server.pyroscope.messages import message_class
from emberline.server.pyroscope.transcode import Transcoder

PROTO = "application/proto"
JSON = "application/json"
_LARGEST_QUESTION = 4 * MIB

# Given the request, it gives the answer: encoded, or as a dict of its fields.
Method = Callable[[Call, Any], bytes | dict[str, Any]]


def codec_of(call: Call) -> str:
    if call.content_type not in (PROTO, JSON):
        raise HttpError(
            415,
            f'expected the Content-Type {PROTO} or {JSON}, not "{call.content_type}"',
            {"accept-post": f"{JSON}, {PROTO}"},
        )
    return call.content_type


def parse(name: str, data: bytes, codec: str) -> Any:
    message = message_class(name)()
    try:
        if codec == PROTO:
            message.ParseFromString(data)
            return message
        fields = orjson.loads(data or b"{}")
        if not isinstance(fields, dict):
            raise InputError("the body must be a JSON object")
        return json_format.ParseDict(fields, message, ignore_unknown_fields=True)
    except (DecodeError, json_format.ParseError, ValueError, TypeError) as error:
        raise InputError(f"the body is not a valid request: {error}") from None


def encode(name: str, /, **fields: Any) -> bytes:
    return message_class(name)(**fields).SerializeToString()


def rpc(path: str, request: str, response: str, method: Method, scope: Scope = Scope.READ) -> Route:
    """The route that runs `method` in a query thread. `request` and `response` name messages."""

    async def handle(call: Call) -> Response:
        codec = codec_of(call)
        body = await call.body(_LARGEST_QUESTION)

        def answer(call: Call) -> Response:
            try:
                data = inflate(body, replace(call.limits, max_inflated_bytes=_LARGEST_QUESTION))
            except LimitError:
                cause = f"this route takes a body of at most {_LARGEST_QUESTION:,} bytes, inflated"
                raise HttpError(413, cause) from None
            result = method(call, parse(request, data, codec))
            encoded = result if isinstance(result, bytes) else encode(response, **result)
            if codec == JSON:
                encoded = _transcoder(response).to_json(encoded)
            return Response(encoded, media_type=codec)

        return await call.run(answer)

    return Route("POST", path, scope, handle)


@cache
def _transcoder(name: str) -> Transcoder:
    return Transcoder(message_class(name).DESCRIPTOR)
