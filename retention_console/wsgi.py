"""The console, for any WSGI server."""

import os

from django.core.wsgi import get_wsgi_application
from django.db import connections

from retention_console import database

os.environ["DJANGO_SETTINGS_MODULE"] = "retention_console.settings"
application = get_wsgi_application()
database.prepare()
connections.close_all()  # a server that forks must not share this connection among its workers
