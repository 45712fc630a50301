"""What every page has in common: scoped, read-only, and quick on millions of rows."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

from retention.access import PERMISSIONS, Access
from retention.admin.actions import Action, RowAction, SelectionAction
from retention.admin.dashboard.filters import BY_PARAMETER
from retention.admin.paging import CappedPaginator, page_asked
from retention.admin.requests import access, actor
from retention.audit import inspections
from retention.models import Tenant

View = Callable[..., HttpResponseBase]


class TenantFilter(admin.SimpleListFilter):
    title = _("tenant")
    parameter_name = "tenant"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        tenants = access(request).visible(Tenant).order_by("name").values_list("id", "name")
        return [(str(key), name) for key, name in tenants]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not self.value():
            return queryset
        known = self.value() in dict(self.lookup_choices)
        return queryset.filter(tenant=self.value()) if known else queryset.none()


class RecordAdmin(ModelAdmin):  # type: ignore[misc]
    section: ClassVar[str]  # a key of site.SECTIONS
    icon: ClassVar[str]
    position: ClassVar[int] = 50
    named_actions: ClassVar[Sequence[type[Action]]] = ()
    # Fields that a link may filter on, besides list_filter. Any other could be probed for.
    link_filters: ClassVar[Sequence[str]] = ()

    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    view_on_site = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        if unknown := {action.permission for action in self.named_actions} - PERMISSIONS.keys():
            raise KeyError(f"Add {unknown} to access.PERMISSIONS.")

    def title(self) -> str:
        return str(capfirst(self.opts.verbose_name_plural))

    def url(self, view: str = "changelist", *args: object) -> str:
        return reverse(f"admin:{self._url_name(view)}", args=args)

    def _url_name(self, view: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{view}"

    def context(self, request: HttpRequest, title: object, **more: object) -> dict[str, Any]:
        """For a page of its own that extends admin/base_site.html."""
        return {**self.admin_site.each_context(request), "opts": self.opts, "title": title, **more}

    def page_context(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        """What a record's own templates need, beyond its fields."""
        return {}

    def extra_views(self) -> dict[str, tuple[str, View]]:
        """Read-only views by name, each with its route. They take rows from `access(request)`."""
        return {}

    # Reading

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return access(request).visible(self.model).order_by(*self.get_ordering(request))

    def get_paginator(
        self, request: HttpRequest, queryset: QuerySet[Any], per_page: int, *args: Any
    ) -> CappedPaginator:
        return CappedPaginator(queryset, per_page, page_asked(request))

    def find(self, reach: Access, object_id: str) -> Any:
        """A row outside the user's reach is no different from one that doesn't exist."""
        try:
            return reach.visible(self.model).get(pk=object_id)
        except (self.model.DoesNotExist, ValidationError, ValueError) as error:
            raise Http404 from error

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        from_dashboard = [each for name, each in BY_PARAMETER.items() if request.GET.get(name)]
        return [*from_dashboard, *super().get_list_filter(request)]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        listed = [item[0] if isinstance(item, tuple) else item for item in self.list_filter]
        names = [getattr(item, "parameter_name", item) for item in (*listed, *self.link_filters)]
        field, _, test = lookup.rpartition("__")
        plain = test in {"exact", "in", "isnull", "gt", "gte", "lt", "lte"}
        return lookup in (*names, *BY_PARAMETER) or (plain and field in names)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return access(request).may_view(self.model)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        obj = self.find(access(request), object_id)
        inspections.opened_record(access(request), actor(request), obj)
        context = {
            "title": capfirst(self.opts.verbose_name),
            "buttons": self._buttons(request, obj),
            **self.page_context(request, obj),
        }
        return _with_buttons(super().change_view(request, object_id, form_url, context))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {
            "title": self.title(),
            "buttons": self._buttons(request),
            **(extra_context or {}),
        }
        response = super().changelist_view(request, context)
        inspections.opened_list(access(request), actor(request), self.model)
        _drop_show_all(response)
        return _with_buttons(response)

    # Named actions

    def _permitted(self, request: HttpRequest) -> list[type[Any]]:
        return [each for each in self.named_actions if access(request).permitting(each.permission)]

    def _buttons(self, request: HttpRequest, obj: Model | None = None) -> list[dict[str, Any]]:
        def shown(action: type[Any]) -> bool:
            if obj is None:
                return not issubclass(action, RowAction | SelectionAction)
            if not issubclass(action, RowAction) or not action.offered(obj):
                return False
            reach = access(request).permitting(action.permission)
            return reach == access(request) or reach.visible(self.model).filter(pk=obj.pk).exists()

        arguments = [] if obj is None else [obj.pk]
        query = f"?{request.GET.urlencode()}" if request.GET else ""
        return [
            {
                "title": action.label,
                "icon": action.icon,
                "variant": action.variant,
                "path": self.url(action.name, *arguments) + query * action.keeps_filter,
            }
            for action in filter(shown, self._permitted(request))
        ]

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        def entry(action: type[SelectionAction[Any]]) -> tuple[Any, str, Any]:
            return (lambda *arguments: action(*arguments).respond()), action.name, action.label

        permitted = self._permitted(request)
        return {each.name: entry(each) for each in permitted if issubclass(each, SelectionAction)}

    def get_urls(self) -> list[URLPattern]:
        """Adding, deleting and the stock history have no URL at all."""

        def view_of(action: type[Action]) -> View:
            return lambda request, **row: action(self, request, **row).respond()

        views: dict[str, tuple[str, View]] = {
            "changelist": ("", self.changelist_view),
            "change": ("<str:object_id>/change/", self.change_view),
            **self.extra_views(),
        }
        for action in self.named_actions:
            if not issubclass(action, SelectionAction):
                row = "<str:object_id>/" if issubclass(action, RowAction) else ""
                views[action.name] = (f"{row}{action.name}/", view_of(action))
        return [
            path(route, self.admin_site.admin_view(view), name=self._url_name(name))
            for name, (route, view) in views.items()
        ]


def _drop_show_all(response: Any) -> None:
    """Unfold offers "Show all" whenever the full count is unknown, even with nothing filtered."""
    rows = (getattr(response, "context_data", None) or {}).get("cl")
    if rows and not (rows.query or rows.get_filters_params()):
        rows.full_result_count = rows.result_count


def _with_buttons(response: Any) -> Any:
    """Unfold draws the buttons, but fills their place in the context with its own."""
    context = getattr(response, "context_data", None) or {}
    if "buttons" in context:
        context["actions_list"] = context.pop("buttons")
    return response
