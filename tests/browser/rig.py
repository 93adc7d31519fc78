"""`clicktide serve` or `clicktide demo`, as a process that can be stopped and started again."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.request

from tests.kafka.rig import CLICKTIDE

COMPILING = 400  # seconds, which a cold kernel cache may need


class Server:
    def __init__(self, folder, *arguments, **variables):
        self._log = folder / "server.log"
        self._command = [*CLICKTIDE, *arguments]
        self._variables = os.environ | variables
        self.port = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        print(self._log.read_text())

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        with self._log.open("w") as log:
            command = [*self._command, "--port", str(self.port)]
            self._process = subprocess.Popen(command, env=self._variables, stdout=log, stderr=log)
        self.port = int(self.wait_for(r"http://127\.0\.0\.1:(\d+)")[1])

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self._process.send_signal(how)
        try:
            return self._process.wait(60)
        finally:
            self._process.kill()

    def wait_for(self, pattern):
        """Until the server prints it."""
        deadline = time.monotonic() + COMPILING
        while not (found := re.search(pattern, text := self._log.read_text())):
            assert self._process.poll() is None and time.monotonic() < deadline, text
            time.sleep(0.1)
        return found

    def post(self, route, body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self.url + route, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=30) as response:
            return json.load(response)
