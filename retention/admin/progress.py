"""What the pages that follow the worker have in common."""

from typing import Any, ClassVar

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from retention import db
from retention.admin import display
from retention.admin.base import RecordAdmin
from retention.doctor import SILENT_AFTER
from retention.models import SweepCheckpoint, SweepRun, SweepStatus
from retention.outbox import heartbeat

POLL_SECONDS = 2
_TONES = {SweepStatus.IN_PROGRESS: "info", SweepStatus.COMPLETED: "good", SweepStatus.FAILED: "bad"}


class LiveAdmin(RecordAdmin):
    """A record's page with a panel above its fields. While `poll` is set, it reloads itself."""

    change_form_template = "console/live_record.html"
    panel: ClassVar[str]


def awaiting_worker() -> dict[str, Any]:
    """The context of a page that shows work which only a worker will finish."""
    beat = heartbeat.last_heartbeat()
    return {"poll": POLL_SECONDS, "no_worker": not beat or beat < db.now() - SILENT_AFTER}


def status(sweep: SweepRun | SweepCheckpoint) -> SafeString:
    return display.badge(sweep.get_status_display(), _TONES[SweepStatus(sweep.status)])


def bar(run: SweepRun) -> SafeString:
    done = min(run.deleted + run.skipped + run.failed, run.selected)
    text = _("%(done)s of %(total)s") % {"done": f"{done:,}", "total": f"{run.selected:,}"}
    return format_html(
        '<progress class="rc-progress" value="{}" max="{}"></progress> {}', done, run.selected, text
    )
