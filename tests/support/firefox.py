"""Drives a stock Firefox over Marionette, its built-in WebDriver protocol.

Playwright needs its own build of Firefox, or BiDi commands that the ESR release lacks.
"""

import json
import socket
import subprocess
from contextlib import contextmanager

from support.http import wait_until

_PREFERENCES = {
    "marionette.port": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}
_ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"
_TIMEOUT_SECONDS = 120


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read_message()  # The server's greeting.
        self.send_command("NewSession", timeouts={"implicit": 30_000})
        self.send_command("SetWindowRect", width=1280, height=900)

    def send_command(self, name, **parameters):
        data = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(data), data))
        self._stream.flush()
        _, _, error, result = self._read_message()
        assert error is None, f"{name} {parameters}: {error['message']}"
        return result.get("value")

    def open_url(self, url):
        self.send_command("Navigate", url=url)

    def run_script(self, script, *arguments):
        return self.send_command("ExecuteScript", script=script, args=arguments)

    def click_text(self, text):
        """Click the visible button, link or option whose text contains `text`."""
        self._click_element(f"//*[self::button or self::a or @role='option'][contains(., '{text}')]")

    def select_option(self, label, value):
        self._click_element(f"{_build_field_xpath(label)}//option[@value='{value}']")

    def fill_field(self, label, text):
        element_id = self._find_element(_build_field_xpath(label))
        self.send_command("ElementClear", id=element_id)
        self.send_command("ElementSendKeys", id=element_id, text=text)

    def wait_for_text(self, selector, expected):
        """Wait until the rendered text of the first element that matches `selector` contains `expected`."""
        script = "const node = document.querySelector(arguments[0]); return node?.checkVisibility() && node.innerText"
        wait_until(lambda: expected in (self.run_script(script, selector) or ""))

    def _click_element(self, xpath):
        self.send_command("ElementClick", id=self._find_element(xpath))

    def _find_element(self, xpath):
        is_visible = "[not(ancestor-or-self::*[@hidden] or ancestor::dialog[not(@open)])]"
        return self.send_command("FindElement", using="xpath", value=f"({xpath}{is_visible})[last()]")[
            _ELEMENT_KEY
        ]

    def _read_message(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox closed the Marionette connection"
            length += byte
        return json.loads(self._stream.read(int(length)))


def _build_field_xpath(label):
    return f"//*[@id=//label[.='{label}']/@for or @aria-label='{label}']"


@contextmanager
def start_firefox(executable, profile_directory):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items()]
    (profile_directory / "user.js").write_text("".join(lines))
    port_file = profile_directory / "MarionetteActivePort"
    command = [executable, "--headless", "--marionette", "--no-remote", "--profile", profile_directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = wait_until(lambda: port_file.exists() and port_file.read_text(), _TIMEOUT_SECONDS)
            with (
                socket.create_connection(("127.0.0.1", int(port)), _TIMEOUT_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.kill()
