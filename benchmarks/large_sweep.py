"""One tenant with 500,000 receipts due, beside one with a tenth of that. About 13 minutes."""

from benchmarks.sweep import sweep


def run(scale):
    for count in (50_000, 500_000):
        sweep(int(count * scale), latency=0.3)
