"""`emberline serve`: the server."""

import contextlib
import gc
import logging
import resource
import signal
import time
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from emberline.cli.data_folder import data_options
from emberline.cli.flags import COUNT, DURATION, SIZE, Decorator, Parsed, flag, store_flags
from emberline.cluster.location import DEFAULT_WIDE_BYTES, Location
from emberline.model.limits import Limits
from emberline.model.sizes import format_size
from emberline.model.times import format_duration
from emberline.server.options import Address, ServerOptions

_SERVER, _LIMITS = ServerOptions(), Limits()
_ADDRESS = Parsed("host:port", Address.parse)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _limit(name: str, meaning: str) -> Decorator:
    default = getattr(_LIMITS, name.replace("-", "_"))
    if name.endswith("bytes"):
        return flag(name, SIZE, format_size(default), meaning)
    return flag(name, COUNT, default, meaning)


@click.command()
@data_options
@flag("dask", str, None, "A Dask scheduler, tcp://HOST:PORT, for compaction and wide queries.")
@flag("dask-above", SIZE, format_size(DEFAULT_WIDE_BYTES), "A query that reads more is wide.")
@flag("listen", _ADDRESS, str(_SERVER.listen), "Where to serve HTTP.")
@flag("grpc-listen", _ADDRESS, None, "Where to take OTLP over gRPC; by default nowhere.")
@store_flags
@flag("tls-cert", _FILE, None, "Serve both ports over TLS, with this PEM certificate chain.")
@flag("tls-key", _FILE, None, "The certificate's PEM key.")
@flag("no-auth", None, None, "Ask for no token, even beyond loopback.", is_flag=True)
@flag("allow-host", str, None, "With no tokens, a name that clients may use.", multiple=True)
@flag("multi-tenant", None, None, "Keep tenants apart by X-Scope-OrgID.", is_flag=True)
@flag("upload-timeout", DURATION, format_duration(_SERVER.upload_timeout), "For a slow sender.")
@flag("query-timeout", DURATION, format_duration(_SERVER.query_timeout), "For one query.")
@_limit("max-request-bytes", "In a request, as sent.")
@_limit("max-inflated-bytes", "In a request, once inflated.")
@_limit("max-samples", "In a profile.")
@_limit("max-stack-depth", "Frames in a stack.")
@_limit("max-labels", "In a series.")
@_limit("max-series", "Of a tenant, active within an hour.")
@_limit("max-flame-nodes", "In a flame graph.")
@flag("log-level", click.Choice(["debug", "info", "warning", "error"]), "info", "What to log.")
def serve(
    data: str,
    catalog: str | None,
    dask: str | None,
    dask_above: int,
    memory: int,
    retention: int | None,
    max_disk: int | None,
    log_level: str,
    **flags: Any,
) -> None:
    """Receive profiles, keep them, and answer queries.

    Each option is also a variable: --max-disk is EMBERLINE_MAX_DISK.

    \b
      emberline serve
      emberline serve --data /var/lib/emberline --listen 0.0.0.0:4040 --retention 30d
      emberline serve --data s3://profiles --catalog postgresql://db/emberline
    """
    from emberline.server.serving import Server
    from emberline.store.options import StoreOptions

    limits = Limits(**{field.name: flags.pop(field.name) for field in fields(Limits)})
    options = ServerOptions(**flags)
    store_options = StoreOptions(
        memory=memory, retention=retention, max_disk=max_disk, limits=limits
    )
    _start_log(log_level)
    _allow_many_connections()
    kept = [format_duration(retention)] if retention else []
    kept += [f"at most {format_size(max_disk)}"] if max_disk else []

    location = Location(data, catalog, dask, dask_above)
    with Server(location, options, store_options) as server:

        def announce() -> None:
            click.echo(f"Emberline is listening on {server.url}")
            if server.grpc_address:
                click.echo(f"  OTLP/gRPC  {server.grpc_address}")
            click.echo(f"  data       {data if location.is_bucket else location.folder.resolve()}")
            if location.is_bucket:
                click.echo(f"  catalog    {server.context.store.archive.catalog.database.name}")
            if dask:
                click.echo(f"  Dask       {dask}")
            click.echo(f"  retention  {', '.join(kept) or 'none: profiles are kept for good'}")
            needs_token = server.context.guard.needs_token()
            click.echo(f"  auth       {'tokens' if needs_token else 'none: no token is asked for'}")

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: server.stop())
        gc.freeze()  # what is loaded by now stays, and need not be searched for cycles
        server.run(announce)
    logging.getLogger("emberline").info("stopped")


def _start_log(level: str) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%FT%TZ")
    logging.getLogger("emberline").setLevel(level.upper())


def _allow_many_connections() -> None:
    # Every profiled process keeps a connection, and the usual soft limit is 1,024 files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 16 if hard == resource.RLIM_INFINITY else min(hard, 1 << 16)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
