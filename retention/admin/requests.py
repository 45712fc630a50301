"""Who is asking."""

from typing import cast

from django.http import HttpRequest

from retention.access import Access
from retention.models import User


def actor(request: HttpRequest) -> User:
    """Behind the site's sign-in check there always is one."""
    return cast(User, request.user)


def access(request: HttpRequest) -> Access:
    """Read once a request, so that taking a role away works from the next click."""
    if "access" not in vars(request):
        user = request.user
        vars(request)["access"] = Access.of(user) if isinstance(user, User) else Access()
    return cast(Access, vars(request)["access"])
