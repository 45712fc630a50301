"""The links in a message. A drill's is signed, so that no table holds what would confirm it."""

from django.conf import settings
from django.core.signing import BadSignature, Signer

from retention.models import AlertDelivery, AlertKind

_SALT = "retention.drill.confirmation"


def console(path: str) -> str:
    return f"{settings.RETENTION_BASE_URL}/admin/retention/{path}"


def confirmation(delivery: AlertDelivery) -> str:
    token = Signer(salt=_SALT, sep=".").sign(delivery.id.hex)
    return f"{settings.RETENTION_BASE_URL}/drill/{token}/"


def delivery_behind(token: str) -> AlertDelivery | None:
    try:
        delivery_id = Signer(salt=_SALT, sep=".").unsign(token)
    except BadSignature:
        return None
    return AlertDelivery.objects.filter(id=delivery_id, alert__kind=AlertKind.DRILL).first()
