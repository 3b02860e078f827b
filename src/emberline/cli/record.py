"""`emberline record`: profile a Python program, to a file or a server."""

import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click

from emberline.api.output import format_of, write_profile
from emberline.api.remote import Remote
from emberline.cli.hold import Hold, can_hold
from emberline.cli.push import label_option, series_labels
from emberline.cli.py_spy import Sampler, find_py_spy, start
from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import Progress, note
from emberline.model.errors import EmberlineError, InputError
from emberline.model.profile import Profile
from emberline.model.times import SECOND, parse_duration


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--pid", type=click.IntRange(1), metavar="PID", help="A process that is running.")
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    help="A .pprof, .folded or .json file.  [default: profile.pprof, unless --service is given]",
)
@click.option("--service", metavar="NAME", help="Push the profile to the server, for this service.")
@label_option
@click.option("--duration", metavar="DURATION", help="Stop sampling after so long, such as 30s.")
@click.option(
    "--rate",
    type=click.IntRange(1),
    metavar="HZ",
    default=100,
    help="Samples a second.  [default: 100]",
)
@click.option("--idle", is_flag=True, help="Also sample waiting threads: wall time, not CPU time.")
@click.option("--subprocesses", is_flag=True, help="Also sample the processes that it starts.")
@server_options
def record(
    command: tuple[str, ...],
    pid: int | None,
    output: str | None,
    service: str | None,
    labels: tuple[str, ...],
    duration: str | None,
    rate: int,
    idle: bool,
    subprocesses: bool,
    server: ServerAddress,
) -> None:
    """Profile a Python program, through py-spy.

    Ctrl-C keeps what was sampled so far. If the command fails, its exit status is ours.

    \b
      emberline record -o cpu.pprof -- python app.py
      emberline record --pid 4242 --duration 30s --service shop
    """
    if bool(command) == (pid is not None):
        raise InputError("give either a command, after --, or --pid")
    if labels and service is None:
        raise InputError("labels are for a server: give --service too")
    # All that can be checked is checked now, and not after a long recording.
    sampler = Sampler(
        program=find_py_spy(),
        rate=rate,
        seconds=_seconds(duration),
        idle=idle,
        subprocesses=subprocesses,
    )
    if service is None:
        output = output or "profile.pprof"
    else:
        series = series_labels(service, labels)
        server.client().read("GET", "/ready")
    if output is not None:
        _check_output(output)

    hold = Hold() if can_hold(command) and not subprocesses else None
    if hold:
        click.get_current_context().call_on_close(hold.release)
    child = start(command, hold) if command else None
    _stop_on_signals(sampler, child)
    status = 0
    try:
        if child is None:
            with Progress(f"sampling process {pid}; Ctrl-C stops"):
                profile = sampler.sample(pid or 0)
        else:
            profile = sampler.sample(child.pid, hold)
        if output is not None:
            write_profile(profile, output, format_of(output))
            note(f"{output}: {len(profile):,} samples")
        if service is not None:
            _push(profile, server, series, output)
            note(f"{len(profile):,} samples stored for {service}")
    except EmberlineError as error:
        note(f"Error: {error}")  # now, since the command may run for long
        status = 2
    if child is not None and (failure := child.wait()):
        status = failure if failure > 0 else 128 - failure
    raise SystemExit(status)


def _seconds(duration: str | None) -> int | None:
    if duration is None:
        return None
    seconds = (
        int(duration) if duration.isdecimal() else math.ceil(parse_duration(duration) / SECOND)
    )
    if not seconds:
        raise InputError("--duration must be more than 0")
    return seconds


def _check_output(output: str) -> None:
    format_of(output)
    path = Path(output)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{output}: a file cannot be written there")


def _stop_on_signals(sampler: Sampler, child: "subprocess.Popen[bytes] | None") -> None:
    def stop(number: int, _: object) -> None:
        sampler.stop()
        # A terminal sends Ctrl-C to the command too, and a second one could spoil its cleanup.
        if child is not None and not (number == signal.SIGINT and _is_in_foreground()):
            child.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _push(
    profile: Profile, server: ServerAddress, series: Mapping[str, str], saved: str | None
) -> None:
    try:
        Remote(server.client()).push(profile, series)
    except EmberlineError as error:
        if saved is None:
            descriptor, saved = tempfile.mkstemp(".pprof", "emberline-")
            os.close(descriptor)
            write_profile(profile, saved, "pprof")
        raise type(error)(f"{error}; the profile is kept in {saved}") from None
