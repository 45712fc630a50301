"""The page behind a drill's link, and what Django's debug pages must not show."""

import re

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.debug import SafeExceptionReporterFilter
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from retention.alerts import confirming, links
from retention.errors import Refused

PAGE = "alerts/confirm.html"


@login_not_required
@csrf_exempt  # the link is the credential, and no cookie adds to it
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def confirm_drill(request: HttpRequest, token: str) -> HttpResponse:
    """Mail scanners open links, so only the button confirms."""
    if not (delivery := links.delivery_behind(token)):
        problem = _("This link is not valid. Check that all of it was copied.")
        return render(request, PAGE, {"problem": problem}, status=404)
    try:
        confirming.require_sent(delivery)
        if request.method == "POST":
            confirming.confirm(delivery)
    except Refused as refusal:
        return render(request, PAGE, {"problem": refusal}, status=409)
    return render(request, PAGE, {"delivery": delivery})


class HidingTheWebhook(SafeExceptionReporterFilter):
    hidden_settings = re.compile(
        f"{SafeExceptionReporterFilter.hidden_settings.pattern}|ALERT_BACKUP|_URL$", re.IGNORECASE
    )
