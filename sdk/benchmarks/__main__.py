"""Runs the benchmarks named, or all. Exits with 1 if a target is missed."""

import sys

from benchmarks import peers, report, reuse

BENCHMARKS = {
    run.__name__: run for run in (peers.spans, reuse.pool, peers.logs, reuse.geneva, peers.startup)
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
sys.exit(bool(report.missed))
