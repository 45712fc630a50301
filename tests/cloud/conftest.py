import threading

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application

from tests.cloud.google import CALLER, QUEUES, Google


@pytest.fixture
def google(gcs, settings):
    """Cloud Tasks, switched on, with the app listening for its calls."""
    with Google() as service, ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler) as app:
        settings.RETENTION_TASKS_QUEUES = QUEUES
        settings.RETENTION_TASKS_CALLER = CALLER
        settings.RETENTION_TASKS_EMULATOR = service.url
        settings.RETENTION_TASKS_URL = f"http://127.0.0.1:{app.server_port}"
        app.set_app(get_wsgi_application())
        threading.Thread(target=app.serve_forever, args=[0.01]).start()
        yield service
        app.shutdown()
