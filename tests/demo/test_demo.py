import re
import signal
import subprocess
import time

import pytest
import requests
from django.core.management import call_command

from retention.errors import Refused
from retention.models import Tenant


@pytest.fixture
def env(manage, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    own = {**dict.fromkeys(manage.variables()), "RETENTION_HOME": home}
    yield own
    manage("stop_database", env={**own, "RETENTION_HOME": home / "demo"})


def test_the_demo_sweeps_suggests_commands_that_work_and_serves_on_a_second_run(manage, env):
    first = manage("demo", "--no-serve", env=env)
    assert (first.returncode, first.stderr) == (0, "")
    deleted, skipped, failed = re.search(r"Total +(\d+) +(\d+) +(\d+)", first.stdout).groups()
    assert (int(deleted) > 0, skipped, failed) == (True, "3", "0")

    pasted = first.stdout.partition("Try next\n")[2]
    tried = subprocess.run(
        ["sh", "-ec", pasted], capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False
    )
    assert tried.returncode == 0, tried.stderr
    assert "Receipts that will be destroyed: 3." in tried.stdout

    second, said = manage.start("demo", env=env), ""
    for line in second.stdout:
        said += line
        if "Ctrl-C" in line:
            break
    assert re.search(r"Total +0 ", said)
    url = re.search(r"http://127\.0\.0\.1:\d+/", said)[0]
    with requests.Session() as browser:
        browser.trust_env = False
        login = browser.get(url).url
        form = {
            "login": "operator@example.com",
            "password": re.search(r"Password: (\S+)", said)[1],
            "csrfmiddlewaretoken": browser.cookies["csrftoken"],
        }
        assert browser.post(login, form).url == f"{url}admin/"
    log, deadline = env["RETENTION_HOME"] / "demo" / "worker.log", time.monotonic() + 20
    while "heartbeat" not in log.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    second.send_signal(signal.SIGTERM)
    assert second.communicate(timeout=20) == ("The database has stopped.\n", "")
    assert second.returncode == 0


def test_the_demo_refuses_a_home_that_is_not_its_own(db):
    with pytest.raises(Refused, match="home of its own"):
        call_command("demo", "--no-serve")
    assert not Tenant.objects.exists()
