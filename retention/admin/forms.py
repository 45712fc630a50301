"""The base of every action's form."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy
from unfold import widgets

from retention.access import Access
from retention.models import Tenant

_STYLES: list[tuple[type[forms.Widget], list[str]]] = [
    (forms.CheckboxInput, widgets.CHECKBOX_CLASSES),
    (forms.RadioSelect, widgets.RADIO_CLASSES),
    (forms.Select, [*widgets.INPUT_CLASSES, "pr-8"]),
    (forms.Textarea, widgets.TEXTAREA_CLASSES),
    (forms.Widget, widgets.INPUT_CLASSES),
]


class DayField(forms.DateField):
    """Year first, always: a locale's 04/05/23 could be read three ways."""

    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    input_formats = ("%Y-%m-%d", "%Y/%m/%d")


class ReasonField(forms.CharField):
    widget = forms.Textarea({"rows": 3})

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=2000, **kwargs)


def tenant_field(**options: Any) -> "forms.ModelChoiceField[Tenant]":
    """`ConsoleForm` narrows its choices to those within reach."""
    tenants = Tenant.objects.order_by("name")
    return forms.ModelChoiceField(tenants, label=gettext_lazy("Tenant"), **options)


class ConsoleForm(forms.Form):
    """Styled as the rest of the console, and offering only the rows that the user may reach."""

    def __init__(self, *args: Any, access: Access, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.access = access
        for field in self.fields.values():
            classes = next(style for kind, style in _STYLES if isinstance(field.widget, kind))
            field.widget.attrs.setdefault("class", " ".join(classes))
            if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
                reachable = access.visible(field.queryset.model).values("pk")
                field.queryset = field.queryset.filter(pk__in=reachable)
                if field.required and len(only := field.queryset[:2]) == 1:
                    field.initial = only[0]


class NoteForm(ConsoleForm):
    note = ReasonField(label=gettext_lazy("Note"))
