"""Who has a role in a tenant. Officers read this, so it shows of an account only its address."""

from collections.abc import Sequence

from django import forms
from django.contrib import admin
from django.http import HttpResponseRedirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from unfold.enums import ActionVariant

from retention.accounts import roles
from retention.admin import display, inviting
from retention.admin.actions import Action, Data, RowAction
from retention.admin.base import RecordAdmin, TenantFilter
from retention.admin.forms import tenant_field
from retention.admin.site import site
from retention.errors import Refused
from retention.models import Membership, Role


class InviteForm(inviting.PersonForm, inviting.InspectionForm):
    tenant = tenant_field()
    field_order = ("email", "tenant")


class RoleForm(inviting.OptionalInspectionForm):
    role = forms.ChoiceField(
        label=_("Role"), choices=[(role, role.label) for role in (Role.OFFICER, Role.INSPECTOR)]
    )
    field_order = ("role",)


class InviteInspector(Action):
    name = permission = "invite_inspector"
    label, icon, form_class = _("Invite an inspector"), "person_add", InviteForm
    variant = ActionVariant.PRIMARY

    def effect(self, data: Data) -> Sequence[str]:
        return [
            str(_("They get a mail, and can read and export this tenant's receipts in the range.")),
            str(_("They can change nothing, and what they open is logged.")),
        ]

    def run(self, data: Data) -> HttpResponseRedirect:
        membership = roles.invite_inspector(
            data["email"], data["language"], data["tenant"], inviting.inspection(data), self.actor
        )
        return inviting.invite(self, membership.user, membership)


class MembershipAction(RowAction[Membership]):
    def initial(self) -> Data:
        return {name: getattr(self.obj, name) for name in ("role", *inviting.DAYS)}

    def effect(self, data: Data) -> Sequence[str]:
        return [str(_("The change applies from their next click."))]


class Widen(MembershipAction):
    name = permission = "widen_inspection"
    label, icon, form_class = _("Widen access"), "date_range", inviting.InspectionForm

    @classmethod
    def offered(cls, obj: Membership) -> bool:
        return obj.role == Role.INSPECTOR

    def run(self, data: Data) -> str:
        roles.widen(self.obj, inviting.inspection(data), self.actor)
        return str(_("The inspector's access is widened."))


class ChangeRole(MembershipAction):
    name, permission = "change_role", "change_user"
    label, icon, form_class = _("Change the role"), "manage_accounts", RoleForm

    def run(self, data: Data) -> str:
        inspection = inviting.inspection(data) if data["role"] == Role.INSPECTOR else None
        roles.change(self.obj, inspection, self.actor)
        return str(_("The role is changed."))


class Revoke(MembershipAction):
    name, permission = "revoke", "change_user"
    label, icon, variant = _("Revoke the role"), "person_remove", ActionVariant.DANGER

    @classmethod
    def offered(cls, obj: Membership) -> bool:
        return obj.role != Role.INSPECTOR

    def run(self, data: Data) -> HttpResponseRedirect:
        roles.revoke(self.obj, self.actor)
        self.page.message_user(self.request, _("Their access to this tenant has ended."), "success")
        return HttpResponseRedirect(self.page.url())


class EndInspection(Revoke):
    name = permission = "end_inspection"
    label = _("End access")

    @classmethod
    def offered(cls, obj: Membership) -> bool:
        return obj.role == Role.INSPECTOR

    def run(self, data: Data) -> HttpResponseRedirect:
        if not self.offered(self.obj):
            raise Refused(_("That person has another role here. Only an operator can change it."))
        return super().run(data)


@admin.register(Membership, site=site)
class MembershipAdmin(RecordAdmin):
    section, icon, position = "setup", "badge", 70
    list_display = fields = ("person", "tenant_name", "role", "receipts", "access_until")
    list_filter = (TenantFilter, "role")
    list_select_related = ("user", "tenant")
    search_fields = ("user__email",)
    ordering = ("user__email",)
    named_actions = (InviteInspector, Widen, ChangeRole, EndInspection, Revoke)

    @admin.display(description=_("email address"), ordering="user__email")
    def person(self, membership: Membership) -> str:
        return membership.user.email or str(membership.user)

    @admin.display(description=_("tenant"), ordering="tenant__name")
    def tenant_name(self, membership: Membership) -> str:
        return membership.tenant.name

    @admin.display(description=_("receipts"))
    def receipts(self, membership: Membership) -> str:
        first, last = membership.date_from, membership.date_to
        return f"{first} – {last}" if first else display.BLANK

    @admin.display(description=_("access until"), ordering="valid_until")
    def access_until(self, membership: Membership) -> str:
        until = membership.valid_until
        if until and until < timezone.localdate():
            return display.badge(_("Ended on %(day)s") % {"day": until})
        return str(until or display.BLANK)
