"""A real browser for the tests of pages."""

import json
import os
import subprocess


class Browser:
    """One tab of headless Chromium, driven over the DevTools protocol on a pipe."""

    def __init__(self, program, profile):
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --remote-debugging-pipe"
        if os.geteuid() == 0:
            flags += " --no-sandbox"
        # Chromium reads commands from descriptor 3 and answers on 4.
        launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >&2', "sh"]
        command = [*launcher, program, *flags.split(), f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events, self.unread, self.session = [], b"", {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium quit"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, address, width=1200):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=address)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, value="node.textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {value})")

    def click(self, selector, across=0.5, down=0.5):
        box = "(node.scrollIntoView({block: 'center'}), node.getBoundingClientRect().toJSON())"
        (box,) = self.each(selector, box)
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def close(self):
        self.process.communicate(timeout=60)  # Chromium quits when its pipe closes.
