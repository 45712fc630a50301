from django.urls import include, path
from django.views.generic import RedirectView

from retention.admin.site import load_pages, site

load_pages()

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", site.urls),
    path("i18n/", include("django.conf.urls.i18n")),
]
