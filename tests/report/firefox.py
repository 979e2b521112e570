"""A minimal client of Marionette, Firefox's automation protocol. Playwright cannot drive Firefox ESR."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

from report.programs import require_program

TIMEOUT_SECONDS = 120
PREFERENCES = {
    "marionette.port": 0,  # any free port
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "browser.download.folderList": 2,  # use browser.download.dir
    "browser.download.alwaysOpenPanel": False,
    "pdfjs.disabled": True,
}


def wait_until(condition):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timeout after {TIMEOUT_SECONDS} s"
        time.sleep(0.05)
    return result


@contextmanager
def launch_firefox(profile_directory, download_directory):
    """Yield a function that sends a WebDriver command to a headless Firefox, and returns its result."""
    preferences = PREFERENCES | {"browser.download.dir": str(download_directory)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile_directory / "user.js").write_text("".join(lines))
    program, port_file = require_program("firefox-esr", "firefox-esr"), profile_directory / "MarionetteActivePort"
    with subprocess.Popen([program, "--headless", "--marionette", "--profile", profile_directory]) as process:
        try:
            port = int(wait_until(lambda: port_file.exists() and port_file.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS) as server,
                server.makefile("rb") as file,
            ):

                def read_message():  # its length, a colon, and JSON
                    return json.loads(file.read(int(b"".join(iter(lambda: file.read(1) or b":", b":")))))

                def send_command(name, **parameters):
                    message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
                    server.sendall(b"%d:%s" % (len(message), message))
                    *_, error, result = read_message()
                    assert error is None, error
                    return result.get("value")

                read_message()  # the handshake
                send_command("NewSession")
                yield send_command
        finally:
            process.terminate()
