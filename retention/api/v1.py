"""Version 1, put together."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase
from ninja.operation import Operation

from retention.api import accounts, disposals, errors, holds, receipts
from retention.api.auth import Bearer


class Docs(DocsBase):
    """Ninja's own page uses a CDN unless ninja is an app, which would slow every command."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        return render(request, "api/docs.html", {"api": api})


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__


api = Api(
    title="Retention Console API",
    description="Store receipts under their lock, follow their disposal, and place holds.",
    version="1",
    urls_namespace="api",
    auth=Bearer(),
    docs=Docs(),
)
errors.install(api)
for module in (receipts, disposals, holds):
    api.add_router("/tenants/{tenant}", module.router)
api.add_router("", accounts.router)
