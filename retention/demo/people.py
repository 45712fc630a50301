"""One person in each role, to look at the demo as."""

import secrets
from datetime import date, timedelta

from django.contrib.auth.hashers import make_password
from django.utils import timezone

from retention.accounts import roles
from retention.demo import samples
from retention.models import Tenant, User

OPERATOR, OFFICER, INSPECTOR = (
    f"{role}@example.com" for role in ("operator", "officer", "inspector")
)


def load() -> str:
    """Return the password that they share. Only its hash is kept, so each run has a new one."""
    company, today = Tenant.objects.get(slug=samples.COMPANY.slug), timezone.localdate()
    three_years = date(today.year - 4, 4, 1), date(today.year - 1, 3, 31)
    inspection = roles.Inspection(*three_years, today + timedelta(days=30))
    roles.add_operator(OPERATOR, "ja")
    roles.add_member(OFFICER, "ja", company, None)
    roles.add_member(INSPECTOR, "ja", company, inspection)
    password = secrets.token_urlsafe(12)
    everyone = User.objects.filter(email__in=[OPERATOR, OFFICER, INSPECTOR])
    everyone.update(password=make_password(password))
    return password
