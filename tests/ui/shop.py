"""Ten minutes of a steady service, whose version 2 has one more function."""

from emberline.model.times import SECOND
from tests.server.harness import CPU, pprof, series

START = 1_700_000_400  # 2023-11-14 22:20:00 UTC
RANGE = {"from": START, "until": START + 600}
EXPLORE = {"view": "explore", "service": "shop", "type": CPU, **RANGE}
COMPARE = {**EXPLORE, "view": "compare"}

# Every 15 seconds.
OLD = [
    ([("main", 1), ("render", 10)], 3 * SECOND),
    ([("main", 1), ("render", 11), ("escape", 30)], 3 * SECOND),
    ([("main", 2), ("parse", 20), ("escape", 31)], 3 * SECOND // 2),
]
NEW = [*OLD, ([("main", 3), ("audit", 40)], 15 * SECOND)]


def fill_shop(client):
    def sender(samples, **labels):
        times = range(START, START + 600, 15)
        return series(*(pprof(samples, at, duration=15 * SECOND) for at in times), **labels)

    response = client.try_push(
        sender(OLD, version="1.9", region="eu"),
        sender(NEW, version="1.10", region="us"),
        sender({"idle": SECOND}, service_name="mail"),
    )
    assert response.status_code == 200, response.text


def seconds(*amounts):
    return [f"{round(amount * SECOND):,} nanoseconds" for amount in amounts]
