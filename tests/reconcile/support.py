from retention.models import AuditEntry, Orphan
from retention.reconcile import offers, resolving


def open_now():
    return set(Orphan.objects.filter(status="open").values_list("kind", "subject"))


def only_open():
    return Orphan.objects.get(status="open")


def about(kind, *receipts):
    return {(kind, str(receipt.id)) for receipt in receipts}


def offered(orphan):
    return [offer.action for offer in offers.offers(orphan)]


def resolve(action, orphan=None, actor=None):
    return resolving.ACTIONS[action](orphan or only_open(), actor=actor, note="Ticket 42")


def resolutions():
    entries = AuditEntry.objects.filter(event__in=["orphan.resolved", "system.orphan_resolved"])
    return sorted(entry.details["resolution"] for entry in entries)


def requests(gcs, operation):
    return [request for request in gcs.requests if request.operation == operation]
