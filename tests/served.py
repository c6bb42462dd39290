"""A real `hf-agn serve` on loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path, body=None, **headers):
        """GET, or POST a body, as JSON unless it is bytes. In a header's name, _ is a hyphen."""
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = self.connect()
        try:
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def predict(self, inputs, **options):
        reply = self.ask("/predict", {"inputs": inputs, **options})
        assert reply.status == 200, reply.text
        return reply.json()

    def metric(self, name):
        return float(
            re.search(rf"^hf_agn_{re.escape(name)} (.*)", self.ask("/metrics").text, re.M)[1]
        )

    def stop(self):
        """Stop the server with SIGTERM, and return what it logged."""
        self.process.terminate()
        return "".join(self.process.communicate(timeout=120))


@contextmanager
def serving(*arguments, program=("-m", "hf_agn"), **variables):
    """Run `hf-agn serve` with these arguments and environment variables, on a free port."""
    with subprocess.Popen(
        [sys.executable, *program, "serve", *map(str, arguments), "--port=0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"} | variables,
    ) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if line.startswith("Serving on"):
                    break
            else:
                raise AssertionError("".join(lines))
            yield Server(process, int(line.rpartition(":")[2]))
        finally:
            process.kill()
