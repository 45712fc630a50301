"""Two sweepers at work while holds come and go, and the store, Postgres and the sweepers fail."""

import random
import signal
import time
from collections import Counter
from itertools import cycle

from django.conf import settings
from django.db import connection

from retention.holds import placing
from retention.models import Receipt
from retention.storage.errors import Unavailable
from tests.factories import make_receipts, make_tenant
from tests.faults import children
from tests.faults.support import (
    LONG,
    SEED,
    audit_problems,
    command,
    final_events,
    wait_for_the_dead,
)
from tests.gcs_server.api import error_reply
from tests.gcs_server.faults import Fault
from tests.sweep.support import deleted, disconnect_others, end, finals, letters, names, sql

FAULTS, MOST_SECONDS = (200, 1800) if LONG else (8, 600)
STORE_ERRORS = 0.05


class Soak:
    def __init__(self, gcs):
        self.gcs, self.random = gcs, random.Random(SEED)
        self.tenants = [make_tenant("acme"), make_tenant("other")]
        self.due, self.unexpired, self.sweepers = [], [], []
        self.holds = {}  # each confirmed hold, and the objects that it found there
        self.faults, self.besides = Counter(), Counter()

    def unreliably(self, take):
        dice = random.Random(SEED)

        def sometimes_fail(call):
            if (arranged := take(call)) or dice.random() >= STORE_ERRORS:
                return arranged
            self.besides["store errors"] += 1
            # Dropping a batch of deletes would drop the pause that was arranged for it too.
            kinds = {"batch": ["lose"], "delete": ["lose", "fail"]}
            kind = dice.choice(kinds.get(call.operation, ["lose", "fail", "drop"]))
            busy = error_reply(dice.choice([429, 500, 503]), "backendError", "Try again.")
            return Fault(kind, call.operation, None, 1, busy if kind == "fail" else None)

        return sometimes_fail

    def add_receipts(self):
        for tenant in self.tenants:
            self.due += persistently(make_receipts, self.gcs, tenant, 5)
            self.unexpired += persistently(make_receipts, self.gcs, tenant, 1, expires_in_days=1)

    def run_until_a_delete(self, after):
        """Returns once a sweeper waits for a delete, which the store has or has not carried out."""
        deleting, deadline = self.gcs.pause("delete", after=after), time.monotonic() + 120
        while not deleting.reached.wait(0.1):
            assert time.monotonic() < deadline, "The sweepers stopped making progress."
            self.reap()
            while len(self.sweepers) < 2:
                self.sweepers.append(children.start(lambda: command("run_sweep")))
                self.besides["sweepers started"] += 1
            if not Receipt.objects.due().unheld().exists():
                self.add_receipts()
        return deleting

    def reap(self):
        statuses = {each: each.exitcode for each in self.sweepers}
        assert set(statuses.values()) <= {None, 0, 1, -signal.SIGKILL}
        self.sweepers = [each for each, status in statuses.items() if status is None]

    def kill(self, sweepers):
        for each in sweepers:
            each.kill()
            each.join()
        self.reap()

    def kill_one(self):
        """Some way into whatever follows a delete."""
        self.run_until_a_delete(after=False).release()
        time.sleep(self.random.uniform(0, 0.05))
        self.kill([self.random.choice(self.sweepers)])

    def kill_before_the_evidence(self):
        deleting = self.run_until_a_delete(after=True)
        self.kill(self.sweepers)
        deleting.release()

    def land_a_dead_sweepers_delete(self):
        on_the_wire = self.run_until_a_delete(after=False)
        self.kill(self.sweepers)
        for tenant in self.random.sample(self.tenants, self.random.randint(0, 2)):
            self.hold(tenant, whole=True)
        on_the_wire.release()

    def drop_connections(self):
        """The sweeper lives on without its gate, so a hold can overtake its delete."""
        deleting = self.run_until_a_delete(after=self.random.random() < 0.5)
        disconnect_others()
        self.hold(self.random.choice(self.tenants), whole=False)
        deleting.release()

    def restart_postgres(self):
        deleting = self.run_until_a_delete(after=True)
        connection.close()
        settings.EMBEDDED_POSTGRES.stop()
        deleting.release()
        settings.EMBEDDED_POSTGRES.start(durable=False)

    def hold(self, tenant, *, whole):
        ours = [receipt for receipt in self.due if receipt.tenant_id == tenant.id]
        covered = ours if whole else ours[-10:][::2]
        listed = None if whole else [receipt.id for receipt in covered]
        placed = placing.place(tenant, "Tax audit", receipt_ids=listed)
        persistently(placing.confirm_and_wait, placed)
        assert placed.confirmed_at
        self.holds[placed] = set(names(covered)) - set(deleted(self.gcs))
        self.besides["holds"] += 1

    def release_some(self):
        for held, there in list(self.holds.items()):
            assert not there & set(deleted(self.gcs)), "A held receipt was destroyed."
            if held.scope == "tenant" or self.random.random() < 0.5:
                end(held)
                del self.holds[held]
                self.besides["releases"] += 1

    def run(self):
        usual = [
            self.kill_one,
            self.drop_connections,
            self.kill_before_the_evidence,
            self.land_a_dead_sweepers_delete,
        ]
        deadline = time.monotonic() + MOST_SECONDS
        for fault in cycle([*usual, self.restart_postgres, *usual * 3]):
            if self.faults.total() == FAULTS:
                return
            assert time.monotonic() < deadline, f"Out of time after {self.faults}."
            self.add_receipts()
            if self.random.random() < 0.5:
                self.hold(self.random.choice(self.tenants), whole=False)
            fault()
            self.faults[fault.__name__] += 1
            self.release_some()


def persistently(step, *arguments, **options):
    """As a person would, whom the store has failed several times running."""
    for _ in range(5):
        try:
            return step(*arguments, **options)
        except Unavailable:
            continue
    return step(*arguments, **options)


def test_a_long_bad_night_loses_nothing_and_records_each_destruction_once(
    gcs, chunks_of_two, monkeypatch
):
    soak = Soak(gcs)
    command("run_sweep")  # so that each fork finds the code loaded
    with monkeypatch.context() as patch:
        patch.setattr(gcs._faults, "take", soak.unreliably(gcs._faults.take))
        try:
            soak.run()
            soak.hold(soak.tenants[0], whole=False)
        finally:
            soak.kill(soak.sweepers)
    wait_for_the_dead()
    sql("UPDATE outbox SET run_after = now()")
    command("run_sweep")

    held = set().union(*soak.holds.values())
    assert deleted(gcs) == sorted(set(names(soak.due)) - held)
    assert set(gcs.names("receipts/")) == held | set(names(soak.unexpired))
    assert final_events() == Counter(deleted(gcs))
    assert (letters(), sql("SELECT kind FROM orphan_detections"), audit_problems()) == ([], [], [])
    command("verify_audit")
    outcomes = Counter(finals().values())
    print(dict(soak.faults), dict(soak.besides), dict(outcomes), sep="\n")
    assert outcomes["recovered"]
    assert soak.besides["store errors"]
