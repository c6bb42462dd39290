"""The server's rate and latency under wrk, with 32 clients that each send one text at a time.

It prints Markdown. wrk shares the cores with the server.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from public_sets import read, shuffled
from trained_models import argument_parser, quick_student, trained

import hf_agn
from hf_agn.utils.escaping import markdown_table

PARTS = {"sst2": "1000", "banking77": "most"}
STUDENT, ENCODER = "student-int8", "default-int8"
CLIENTS, SECONDS, REPEATS, OFFLINE_TEXTS = 32, 5, 5, 1024
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.timeout + summary.errors.read
  local rate = 1e6 * summary.requests / summary.duration
  print(rate, latency:percentile(50), latency:percentile(99), failed)
end
"""
DOES_NOTHING = """
import socket, sys, fastapi, uvicorn
app = fastapi.FastAPI()

async def usual():
    return []

async def bare(request):
    return fastapi.Response(b"[]", media_type="application/json")

if sys.argv[1] == "bare":  # As ours are, without FastAPI's parameters and encoding.
    app.add_route("/predict", bare, methods=["POST"])
else:
    app.post("/predict")(usual)

listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
quiet = {"access_log": False, "log_level": "error", "server_header": False, "proxy_headers": False}
uvicorn.Server(uvicorn.Config(app, **quiet)).run([listener])
"""


def exports(models: Path, data: Path, scratch: Path) -> list[Path]:
    """Export a student and its teacher in 8 bits."""
    teacher = trained(models, data, "default", PARTS[data.name])
    student = quick_student(teacher, data, scratch / "student")
    hf_agn.export(student, scratch / STUDENT, int8=True)
    hf_agn.export(teacher, scratch / ENCODER, int8=True)
    return [scratch / STUDENT, scratch / ENCODER]


def under_load(arguments: list, texts: list[str]) -> list[float]:
    """Requests a second, and the median and the 99th percentile in milliseconds."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as server,
    ):
        script, bodies = Path(scratch, "load.lua"), Path(scratch, "bodies")
        script.write_text(SCRIPT)
        bodies.write_text("".join(json.dumps({"inputs": text}) + "\n" for text in texts))
        try:
            url = re.search(r"http\S+", server.stderr.readline())[0]
            for seconds in (1, SECONDS):  # The first run warms it up.
                load = ["-t1", f"-c{CLIENTS}", f"-d{seconds}s", "-s", script, f"{url}/predict"]
                printed = subprocess.check_output(["wrk", *load, "--", bodies], text=True)
        finally:
            server.terminate()
    rate, median, slowest, failed = map(float, printed.splitlines()[-1].split())
    if failed:
        raise RuntimeError(printed)
    return [rate, median / 1000, slowest / 1000]


def offline_rate(folder: Path, texts: list[str]) -> float:
    predictor = hf_agn.load(folder)
    predictor.predict(texts[-64:])
    clock = time.perf_counter()
    predictor.predict(texts[:OFFLINE_TEXTS])
    return OFFLINE_TEXTS / (time.perf_counter() - clock)


def baseline_rates(folder: Path, texts: list[str]) -> dict[str, float]:
    if folder.name != STUDENT:
        return {"its offline rate": offline_rate(folder, texts)}
    return {
        f"{name} that does nothing": under_load(["-c", DOES_NOTHING, way], texts)[0]
        for way, name in (("usual", "a FastAPI endpoint"), ("bare", "a bare route"))
    }


def figures(folder: Path, texts: list[str]) -> list[str]:
    """The server and its baselines take turns, since the machine's speed wanders."""
    runs, shares = [], defaultdict(list)
    for _ in range(REPEATS):
        rate, *waits = under_load(["-m", "hf_agn", "serve", folder, "--port=0"], texts)
        runs.append([rate, *waits])
        for name, baseline in baseline_rates(folder, texts).items():
            shares[name].append(rate / baseline)
    rate, *waits = map(statistics.median, zip(*runs, strict=True))
    against = (f"{statistics.median(found):.0%} of {name}" for name, found in shares.items())
    return [f"{rate:,.0f}", "; ".join(against), *(f"{ms:.1f}" for ms in waits)]


def main() -> None:
    arguments, lines = argument_parser(__doc__).parse_args(), []
    for name in PARTS:
        data = arguments.data / name
        texts = [text for text, _ in shuffled(read(data, "test"), seed=0)]
        with tempfile.TemporaryDirectory() as scratch:
            for export in exports(arguments.models, data, Path(scratch)):
                lines.append([name, export.name, *figures(export, texts)])
    headings = ["data", "model", "requests a second", "which is", "median ms", "99th percentile"]
    print(f"# The server\n\n{CLIENTS} clients, each with one text to a request.")
    print(
        f"Each figure is the median of {REPEATS} runs. The sst2 encoder learnt from 1,000 rows.\n"
    )
    print(markdown_table(headings, lines))


if __name__ == "__main__":
    main()
