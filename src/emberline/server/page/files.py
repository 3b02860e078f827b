"""Opens the files that are dropped on the page, and says what they hold."""

import hashlib
from typing import Any

from starlette.responses import Response

from emberline.formats.detect import read_profile
from emberline.server.call import Call, json_response
from emberline.server.page.shelf import OpenedFile
from emberline.server.parameters import Parameters


async def open_file(call: Call) -> Response:
    name = Parameters(call).text("name", "profile")
    data = await call.body()

    def read(call: Call) -> Response:
        digest = hashlib.sha256(data).hexdigest()[:24]
        file = OpenedFile(digest, name, *read_profile(data, call.limits, name))
        file.profile.type_index(None)  # refuses a profile of no type
        call.context.shelf.add(call.tenant, file)
        return json_response(_description(file))

    return await call.run(read)


def describe(call: Call) -> Response:
    shelf = call.context.shelf
    asked = [shelf.get(call.tenant, one) for one in Parameters(call).all("file")]
    return json_response([_description(file) for file in dict.fromkeys(shelf.given + asked)])


def _description(file: OpenedFile) -> dict[str, Any]:
    types = list(file.profile.types)
    types.insert(0, types.pop(file.profile.default_type))
    listed = [{"name": one.name, "unit": one.unit} for one in types]
    return {"id": file.id, "name": file.name, "format": file.format, "types": listed}
