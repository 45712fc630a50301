"""A person's word that a drill's message reached them."""

from django.utils.translation import gettext as _

from retention import db
from retention.audit import log
from retention.errors import Refused
from retention.models import AlertDelivery, DeliveryStatus


def require_sent(delivery: AlertDelivery) -> None:
    if delivery.status in (DeliveryStatus.FILED, DeliveryStatus.UNCONFIGURED):
        raise Refused(_("This message was never sent, so it can't confirm its channel."))


def confirm(delivery: AlertDelivery) -> None:
    """Only the first time counts. Having the link proves delivery, even if the reply was lost."""
    with db.locked("delivery", delivery.id):
        delivery.refresh_from_db()
        require_sent(delivery)
        if delivery.confirmed_at:
            return
        delivery.confirmed_at = db.now()
        delivery.delivered_at = delivery.delivered_at or delivery.confirmed_at
        delivery.status, delivery.error = DeliveryStatus.DELIVERED, ""
        delivery.save()
        log.record(None, "system.drill.confirmed", delivery.id, None, channel=delivery.channel)
