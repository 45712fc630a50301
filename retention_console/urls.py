from django.urls import include, path
from django.views.generic import RedirectView

from retention.admin.site import load_pages, site
from retention.alerts.views import confirm_drill
from retention.api.v1 import api

load_pages()

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", site.urls),
    path("api/v1/", api.urls),
    path("tasks/", include("retention.cloud.views")),
    path("drill/<str:token>/", confirm_drill, name="confirm_drill"),
    path("", include("retention_console.signin.urls")),
]
