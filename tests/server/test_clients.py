"""The server with the clients, proxies and load balancers that people have."""

import json
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
from child import wait_until
from huggingface_hub import InferenceClient
from served import serving

import hf_agn
from hf_agn.utils import cores

ROUTER = tiny.ROOT / "tests" / "formats" / "export-v2" / "int8"
TEXT = "My card was charged twice"
BODY = json.dumps({"inputs": TEXT})
JAVA = """
import java.net.URI;
import java.net.http.*;

class Client {
  public static void main(String[] given) throws Exception {
    var client = HttpClient.newHttpClient();
    var body = HttpRequest.BodyPublishers.ofString(given[1]);
    var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
    client.send(request, HttpResponse.BodyHandlers.ofString());
    System.out.print(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
  }
}
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /plain/ { proxy_pass %s/; }
    location /named/ { proxy_pass %s/; proxy_set_header Host $host; }
  }
}
"""


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not on the PATH")


@pytest.fixture(scope="module")
def server():
    with serving(ROUTER, "--allow-host=tickets.localhost") as running:
        yield running


def printed_by(*command):
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def test_hugging_faces_client_gets_the_reply_that_it_expects(server):
    [expected] = hf_agn.load(ROUTER).predict(TEXT, top_k=99)
    client = InferenceClient(f"{server.url}/predict", token="none")
    found = client.text_classification(TEXT)
    assert [(entry.label, pytest.approx(entry.score, abs=1e-4)) for entry in found] == [
        (entry["label"], entry["score"]) for entry in expected["top"]
    ]
    [best] = client.text_classification(TEXT, top_k=1, function_to_apply="softmax")
    assert best["unsure"] == expected["unsure"]
    refused = server.ask("/predict", {"inputs": TEXT, "parameters": {"function_to_apply": "none"}})
    assert (refused.status, "softmax" in refused.text) == (422, True)


def test_the_guides_snippets_run(server, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_TOKEN", "none")
    shutil.copytree(trained(), "ticket-model")
    hf_agn.export("ticket-model", "served")
    guide = (tiny.ROOT / "docs" / "guides" / "where-it-runs.md").read_text()
    for snippet in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(snippet.replace("8000", str(server.port)), {})
    stock, ours, remote, bare = capsys.readouterr().out.split("\n", 3)
    [expected] = hf_agn.load("served").predict(TEXT)
    assert all(expected["label"] in line for line in (stock, ours))
    assert remote.count("score=") == 2
    scores = list(map(float, re.findall(r"\d\.\d+(?:e-\d+)?", bare)))
    assert max(scores) == pytest.approx(expected["score"], abs=1e-4)


@needs("curl")
def test_an_offer_of_http_2_is_declined_and_the_body_is_read(server):
    kind = "Content-Type: application/json"
    found = printed_by("curl", "--http2", f"{server.url}/predict", "-H", kind, "-d", BODY)
    assert found == server.predict(TEXT)


@pytest.mark.long
@needs("java")
def test_javas_client_is_answered_twice_on_one_connection(server, tmp_path):
    (tmp_path / "Client.java").write_text(JAVA)
    found = printed_by("java", tmp_path / "Client.java", f"{server.url}/predict", BODY)
    assert found == server.predict(TEXT)


def test_a_health_check_needs_no_host_header_and_nothing_else_does_without(server):
    for path, status in (("/health", b"200"), ("/info", b"421")):
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert connection.recv(99).split()[1] == status


@pytest.mark.long
def test_an_idle_connection_stays_open(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=7) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        with pytest.raises(TimeoutError):
            b"".join(iter(lambda: connection.recv(999), b""))


@needs("nginx")
def test_the_page_works_behind_a_proxy_with_tls(server, browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "nginx.conf").write_text(NGINX % (port, server.url, server.url))
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until((tmp_path / "nginx.pid").exists)
            page = browser.new_page(ignore_https_errors=True)
            for way in ("plain", "named"):
                page.goto(f"https://tickets.localhost:{port}/{way}/")
                page.get_by_label("text").fill(TEXT)
                page.get_by_role("button").click()
                page.locator("#explanation").wait_for()
                assert page.locator("#given").inner_text() == server.predict(TEXT)[0]["label"]
        finally:
            proxy.kill()
    assert server.ask("/predict", {"inputs": TEXT}, Origin="https://other.localhost").status == 403


def test_a_thread_that_works_alone_leaves_the_shared_threads_free():
    released = threading.Event()
    with ThreadPoolExecutor(1, initializer=cores.work_alone) as explainer:
        slow = explainer.submit(cores.map_in_threads, lambda _: released.wait(20), range(4), 2)
        wait_until(slow.running)
        assert cores.map_in_threads(abs, [-1, -2], 2) == [1, 2]
        released.set()
        assert all(slow.result())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_keep_to_a_containers_quota(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert cores.scoring_threads() == expected
