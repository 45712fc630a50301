"""What people have decided about a stored receipt: that it is void, or is to be kept longer."""

from typing import Any

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from retention.models import rules
from retention.models.base import changed, owe, refuse, take_hold_lock


class Standing(models.Model):
    voided = models.BooleanField(_("voided"), default=False, db_default=False)
    # Only its id and `void_reason` may be shown, and no search finds it by anything else.
    withheld = models.BooleanField(_("withheld"), default=False, db_default=False)
    void_reason = models.CharField(
        _("reason for voiding"), max_length=2000, blank=True, default="", db_default=""
    )
    keep_until = models.DateField(_("keep until"), null=True, blank=True)  # that day included

    class Meta:
        abstract = True

    def standing(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in Standing._meta.fields}


def void_has_reason(name: str) -> models.CheckConstraint:
    void = Q(voided=True) & ~Q(void_reason="")
    return models.CheckConstraint(
        name=name, condition=void | Q(voided=False, withheld=False, void_reason="")
    )


KEEP_UNTIL = pgtrigger.Trigger(
    name="keep_until",
    when=pgtrigger.Before,
    operation=pgtrigger.Update,
    condition=pgtrigger.Condition(changed("keep_until")),
    func=refuse(
        "a term can only be lengthened", "NEW.keep_until IS NULL OR NEW.keep_until < OLD.keep_until"
    )
    + f"""
        {take_hold_lock("NEW.tenant_id")}
        NEW.not_due_before = GREATEST(NEW.not_due_before, {rules.kept_until("NEW")});
        NEW.approval_id = NULL;
        {owe("extend_terms", "NEW.tenant_id")}
        RETURN NEW;""",
)
