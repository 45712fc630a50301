"""Named actions: the only way that the console changes anything.

Each has a permission, shows its effect before it is confirmed, and calls a use case, which writes
the audit entry. Its rows and its form's choices come from the access that the permission leaves.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from unfold.enums import ActionVariant

from retention.admin import display
from retention.admin.forms import ConsoleForm
from retention.admin.requests import access, actor
from retention.errors import Refused
from retention.storage.errors import StoreError

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

    from retention.admin.base import RecordAdmin

M = TypeVar("M", bound=Model)
Data = dict[str, Any]


class Action:
    """An action on no row in particular: its button is above the list."""

    name: ClassVar[str]  # in its URL
    permission: ClassVar[str]
    label: ClassVar["StrOrPromise"]
    icon: ClassVar[str] = "play_arrow"
    variant: ClassVar[ActionVariant] = ActionVariant.DEFAULT
    form_class: ClassVar[type[ConsoleForm]] = ConsoleForm
    template: ClassVar[str] = "console/action.html"
    # The effect depends on what is typed, so the form is sent once to see it and again to confirm.
    previews: ClassVar[bool] = False
    keeps_filter: ClassVar[bool] = False  # its button passes on the list's query string

    def __init__(self, page: "RecordAdmin", request: HttpRequest) -> None:
        self.page, self.request, self.actor = page, request, actor(request)
        self.access = access(request).permitting(self.permission)
        if not self.access:
            raise PermissionDenied

    def initial(self) -> Data:
        return self.request.GET.dict()

    def effect(self, data: Data) -> Sequence[str]:
        """Sentences on what confirming will do. Without `previews`, `data` is empty."""
        return ()

    def run(self, data: Data) -> str | HttpResponseBase:
        """Do it, and return a message or the next page. `Refused` is shown on the form."""
        raise PermissionDenied

    def subject(self) -> str:
        return ""

    def back(self) -> str:
        return self.page.url()

    def carried(self) -> list[tuple[str, str]]:
        """Hidden fields that the confirmation has to send again."""
        return []

    def respond(self) -> HttpResponseBase:
        sent = "_step" in self.request.POST
        form = self.form_class(
            self.request.POST if sent else None,
            self.request.FILES if sent else None,
            initial=self.initial(),
            access=self.access,
        )
        effect: Sequence[str] = ()
        step = "preview" if self.previews else "confirm"
        try:
            if form.is_valid():
                # What is confirmed is what was previewed: an edit in between previews again.
                step = self._fingerprint(form) if self.previews else step
                if self.request.POST["_step"] == step:
                    return self._finish(self.run(form.cleaned_data))
            if form.is_valid() or not self.previews:
                effect = self.effect(form.cleaned_data if self.previews else {})
        except (Refused, StoreError) as error:
            problem = str(error) if isinstance(error, Refused) else _store_failed(error)
            return self._render(form, (), "preview" if self.previews else step, problem)
        return self._render(form, effect, step)

    def _fingerprint(self, form: ConsoleForm) -> str:
        return sha256(repr([field.data for field in form]).encode()).hexdigest()

    def _finish(self, result: str | HttpResponseBase) -> HttpResponseBase:
        if isinstance(result, HttpResponseBase):
            return result
        messages.success(self.request, result)
        return HttpResponseRedirect(self.back())

    def _render(
        self, form: ConsoleForm, effect: Sequence[str], step: str, problem: str = ""
    ) -> HttpResponse:
        context = {"action": self, "form": form, "effect": effect, "step": step, "problem": problem}
        self.request.current_app = self.page.admin_site.name
        return TemplateResponse(
            self.request, self.template, self.page.context(self.request, self.label, **context)
        )


def _store_failed(error: StoreError) -> str:
    return _("The store failed: %(error)s") % {"error": error}


class RowAction(Action, Generic[M]):
    """An action on one record: its button is on that record's page."""

    def __init__(self, page: "RecordAdmin", request: HttpRequest, object_id: str) -> None:
        super().__init__(page, request)
        self.obj: M = page.find(self.access, object_id)

    @classmethod
    def offered(cls, obj: M) -> bool:
        """Whether to show the button. The use case still refuses what no longer makes sense."""
        return True

    def subject(self) -> str:
        return str(self.obj)

    def back(self) -> str:
        return display.url_of(self.obj)


class SelectionAction(Action, Generic[M]):
    """An action on the rows ticked in a list."""

    def __init__(self, page: "RecordAdmin", request: HttpRequest, rows: QuerySet[M]) -> None:
        super().__init__(page, request)
        self.rows = rows & self.access.visible(rows.model)

    def back(self) -> str:
        return self.request.get_full_path()

    def carried(self) -> list[tuple[str, str]]:
        names = ("action", "select_across", ACTION_CHECKBOX_NAME)
        return [(name, value) for name in names for value in self.request.POST.getlist(name)]
