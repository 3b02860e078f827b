"""What an operator wants to know of a store at a glance."""

import time
from dataclasses import dataclass

from emberline.model.times import DAY, HOUR
from emberline.store.catalog import Service
from emberline.store.store import Store


@dataclass
class ServiceStatus:
    tenant: str
    name: str
    last_push: int = 0  # when it was received
    blocks: int = 0
    disk_bytes: int = 0


@dataclass(frozen=True)
class Status:
    services: list[ServiceStatus]
    disk_bytes: int
    free_bytes: int | None  # a bucket has no end
    daily_bytes: int  # growth: the blocks of the last 7 days, by day
    memory_bytes: int  # head, cache and work in flight
    log_damage: list[str]


def status(store: Store) -> Status:
    now = time.time_ns()
    services: dict[Service, ServiceStatus] = {}
    recent, oldest = 0.0, now - HOUR
    with store.archive.view() as view:
        for info in view.all_blocks():
            key = info.tenant, info.service
            service = services.setdefault(key, ServiceStatus(*key))
            service.blocks += 1
            service.disk_bytes += info.nbytes
            service.last_push = max(service.last_push, info.received)
            if (start := max(info.start, now - 7 * DAY)) < info.end:
                recent += info.nbytes * (info.end - start) / (info.end - info.start)
                oldest = min(oldest, start)
    for key, received in dict(store.writer.last_push).items():
        services.setdefault(key, ServiceStatus(*key)).last_push = received
    return Status(
        services=[services[key] for key in sorted(services)],
        disk_bytes=store.overhead_bytes() + sum(one.disk_bytes for one in services.values()),
        free_bytes=store.home.free_bytes(),
        daily_bytes=int(recent * DAY / (now - oldest)),
        memory_bytes=store.writer.head_bytes + store.budget.reserved + store.budget.cached,
        log_damage=store.log_damage,
    )
