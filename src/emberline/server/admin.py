"""The operator's routes: status, deletion and backup."""

from dataclasses import asdict
from itertools import chain

from starlette.responses import Response, StreamingResponse

from emberline.model.errors import InputError
from emberline.server.access import ACCESS_FILE, Scope, access_file
from emberline.server.call import Call, Route, in_thread, json_response
from emberline.server.parameters import Parameters
from emberline.store.backup import backup_stream
from emberline.store.status import status


def show_status(call: Call) -> Response:
    options = call.store.options
    limits = {
        "max_memory_bytes": options.memory,
        "max_disk_bytes": options.max_disk,
        "retention": options.retention,
    }
    refusals = {"refusals": call.context.refusals.recent()}
    return json_response(asdict(status(call.store)) | limits | refusals)


def delete(call: Call) -> Response:
    given = Parameters(call)
    for name in ("query", "from", "until"):  # nothing is deleted by default
        if name not in given:
            raise InputError(f"the parameter {name} is required")
    dry_run = given.choice("dry_run", "false", "true") == "true"
    deleted = call.store.delete(given.query(needs_type=False), dry_run)
    return json_response(deleted.summary())


def backup(call: Call) -> Response:
    pieces = backup_stream(call.store, {ACCESS_FILE: access_file(call.context.settings.database)})
    first = next(pieces)  # most failures come before it, while they can still be told
    return StreamingResponse(chain([first], pieces), media_type="application/x-tar")


ROUTES = [
    Route("GET", "/api/v1/admin/status", Scope.ADMIN, in_thread(show_status), whole_server=True),
    Route("POST", "/api/v1/admin/delete", Scope.ADMIN, in_thread(delete, to_end=True)),
    Route(
        "POST",
        "/api/v1/admin/backup",
        Scope.ADMIN,
        in_thread(backup, to_end=True),
        whole_server=True,
    ),
]
