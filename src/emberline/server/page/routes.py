"""The page's routes: all of them, and the few that `emberline view` serves."""

from collections.abc import Callable

from starlette.responses import Response

from emberline.server.access import Scope
from emberline.server.call import Call, Route
from emberline.server.page import assets, browse, files, questions

_LONGEST_QUESTION = 4 << 20


def _asking(*answers: tuple[str, Callable[[Call], Response]]) -> list[Route]:
    """Parameters too long for an address, as a deep call path is, may be posted as a form."""

    def routes(name: str, answer: Callable[[Call], Response]) -> list[Route]:
        async def handler(call: Call) -> Response:
            if call.request.method == "POST":
                call.request.scope["query_string"] += b"&" + await call.body(_LONGEST_QUESTION)
            return await call.run(answer)

        return [Route(verb, f"/internal/{name}", Scope.READ, handler) for verb in ("GET", "POST")]

    return [route for name, answer in answers for route in routes(name, answer)]


_SHARED = [
    Route("GET", "/ui/{name:path}", None, assets.asset),
    # To open a file stores nothing, so a reader may.
    Route("POST", "/internal/open", Scope.READ, files.open_file),
    *_asking(
        ("files", files.describe),
        ("graph", questions.graph),
        ("table", questions.table),
        ("match", questions.match),
        ("lines", questions.lines),
        ("export", questions.download),
    ),
]

FILE_ROUTES = [Route("GET", "/", None, assets.files_page), *_SHARED]
ROUTES = [
    Route("GET", "/", None, assets.page),
    *_SHARED,
    *_asking(
        ("range", browse.resolve_range),
        ("services", browse.services),
        ("labels", browse.labels),
        ("timeline", browse.timeline),
        ("breakdown", browse.breakdown),
    ),
]
