"""Sweeps tenants side by side and by turns, so that a large one never starves the rest."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import copy_context

from retention import db, slices
from retention.db import Threads
from retention.models import SweepStatus, Tenant
from retention.sweep.report import Report, TenantReport
from retention.sweep.tenant import LANES, Ending, TenantSweep

SIDE_BY_SIDE = 4
TURN_SECONDS = 60
# After SIGTERM. A chunk that is still out by now is left as a crash would leave it.
PATIENCE_SECONDS = 6


def sweep(
    tenants: Sequence[Tenant], watch: Callable[[Sequence[TenantSweep]], None] = lambda _: None
) -> Report:
    """Destroy what is due. `watch` is shown the progress several times a second."""
    turns, lanes = Threads(SIDE_BY_SIDE, "tenant"), Threads(LANES, "lane")
    sweeps = [TenantSweep(tenant, lanes) for tenant in tenants]
    abandoned = _take_turns(turns, deque(sweeps), lambda: watch(sweeps))
    for pool in (turns, lanes):
        pool.shutdown(wait=not abandoned, cancel_futures=True)
    db.reconnect_if_lost()
    halted = any(each.ending == Ending.HALTED for each in sweeps)
    for each in sweeps:
        if each in abandoned or (
            each.ending == Ending.PAUSED and (halted or slices.stopping.is_set())
        ):
            each.ending = Ending.HALTED if halted else Ending.STOPPED
            if each.runs:
                each.close(SweepStatus.FAILED)
    return Report([TenantReport.of(each) for each in sweeps])


def _turn(each: TenantSweep) -> Ending:
    with slices.limited_to(TURN_SECONDS):
        return each.step()


def _take_turns(
    pool: Threads, waiting: deque[TenantSweep], watch: Callable[[], None]
) -> list[TenantSweep]:
    """Returns the sweeps that were told to stop and did not do so in time."""
    running: dict[Future[Ending], TenantSweep] = {}
    patience_ends = float("inf")
    while (waiting or running) and time.monotonic() < patience_ends:
        while waiting and len(running) < SIDE_BY_SIDE:
            each = waiting.popleft()
            running[pool.submit(copy_context().run, _turn, each)] = each
        for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
            each = running.pop(future)
            if future.result() == Ending.PAUSED:
                waiting.append(each)
            elif each.ending == Ending.HALTED:
                waiting = deque(maxlen=0)
        if slices.over():
            waiting.clear()
        if slices.stopping.is_set():
            patience_ends = min(patience_ends, time.monotonic() + PATIENCE_SECONDS)
        watch()
    return list(running.values())
