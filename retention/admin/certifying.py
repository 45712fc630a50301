"""The disposal certificate, as a page to print."""

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.admin.actions import RowAction
from retention.audit import log
from retention.exports import certificates
from retention.models import FiscalYear


class Certificate(RowAction[FiscalYear]):
    name, permission, icon = "certificate", "print_certificate", "verified"
    label = gettext_lazy("Disposal certificate")

    def respond(self) -> HttpResponse:
        year, facts = self.obj, certificates.facts(self.obj, self.access)
        count = facts["destroyed"]["count"]
        log.record(year.tenant_id, "certificate.issued", year.id, self.actor, destroyed=count)
        buttons = {"print_label": _("Print"), "back_label": _("Back"), "back": self.back()}
        with translation.override("ja"):
            return HttpResponse(render_to_string("exports/certificate.html", facts | buttons))
