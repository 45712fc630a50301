from retention import store
from retention.alerts import orphans
from retention.models import OWN_PREFIX, AuditEntry, PendingUpload, Receipt


def stored_objects():
    return {o.name: o for o in store.configured().objects() if not o.name.startswith(OWN_PREFIX)}


def assert_whole(count):
    """So many receipts, each with one object, locked as its row says, and nothing besides."""
    receipts, objects = list(Receipt.objects.all()), stored_objects()
    assert len(receipts) == count
    assert {receipt.object_name for receipt in receipts} == set(objects)
    for receipt in receipts:
        obj = objects[receipt.object_name]
        assert (obj.generation, obj.crc32c) == (receipt.generation, receipt.crc32c)
        assert orphans.lock_mismatch(receipt, obj) is None
    assert AuditEntry.objects.filter(event="receipt.stored").count() == count
    assert not PendingUpload.objects.exists()
