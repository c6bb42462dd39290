"""`hf-agn serve`, as a process on loopback."""

import asyncio
import json
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import bare
import pytest
import tiny
from child import wait_until
from prometheus_client.parser import text_string_to_metric_families
from served import serving

import hf_agn
from hf_agn.server import batching
from hf_agn.server.access import Access
from hf_agn.server.batching import Batcher
from hf_agn.server.refusals import Refusal

FORMATS = tiny.ROOT / "tests" / "formats"
ROUTER = FORMATS / "export-v2" / "int8"
MARKUP = '"><img src=x onerror="document.title=1"><script>document.title=1</script>'


def close_to(answers):
    return [pytest.approx(answer, abs=1e-4) for answer in answers]


@pytest.fixture(scope="module")
def server():
    with serving(ROUTER) as running:
        yield running


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    """An export that was trained on two columns, with markup for one of its labels."""
    folder = tmp_path_factory.mktemp("tickets")
    rows = [
        {"subject": "Help", "body": row["text"], "label": row["label"].replace("billing", MARKUP)}
        for row in tiny.made_up(300, 0)
    ]
    options = {"text_column": ["subject", "body"], "model": "cnn", "settings": tiny.QUICK}
    hf_agn.train(tiny.dataset(rows), folder / "saved", **options)
    hf_agn.export(folder / "saved", folder / "export")
    return folder / "export"


def test_texts_and_records_get_predicts_answers_with_the_policy(server):
    texts = ["my card was charged twice", "rain and fog", "", "cut off \ud83d"]
    expected = hf_agn.load(ROUTER).predict(texts)
    assert {answer["unsure"] for answer in expected} == {True, False}
    assert server.predict(texts) == close_to(expected)
    assert server.predict(texts[0]) == close_to(expected[:1])
    assert server.predict([]) == []
    records = [{"id": 2**70, "text": texts[0], "other": [1]}, {"id": "b", "text": None}]
    assert server.predict(records) == close_to(
        [expected[0] | {"id": 2**70}, expected[2] | {"id": "b"}]
    )
    assert len(server.predict("hello", top_k=2)[0]["top"]) == 2
    assert len(server.predict("hello", top_k=2.0)[0]["top"]) == 2


@pytest.mark.long
def test_a_saved_model_of_pairs_is_served_and_explained_without_its_counts():
    model = FORMATS / "v2" / "cnn-pairs"
    predictor = hf_agn.load(model)
    pair = ["my card", "was charged twice"]
    columns = predictor.task.columns
    record = {columns.text[0]: pair[0], columns.pair: pair[1]}
    with serving(model) as server:
        assert server.predict([pair, record]) == close_to(predictor.predict([pair, pair]))
        assert "reads pairs" in server.ask("/predict", {"inputs": "alone"}).text
        [found] = server.ask("/explain", {"inputs": record | {"id": 1}}).json()
    assert [word["word"] for word in found["words"]] == " ".join(pair).split()
    assert "counts" in predictor.explain([pair])[0]["words"][0]
    assert "counts" not in found["words"][0]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{", {}, 400, "not JSON"),
        (b'{"inputs": NaN}', {}, 400, "NaN"),
        (b'{"inputs": "\xff"}', {}, 400, "UTF-8"),
        (b"[" * 100_000, {}, 400, "nested"),
        ({"text": "a"}, {}, 422, '"inputs'),
        ({"inputs": ["a", 7]}, {}, 422, "inputs[1]"),
        ({"inputs": {"body": "a"}}, {}, 422, "has no text"),
        ({"inputs": ["a", {"text": ["a"]}]}, {}, 422, 'inputs[1]["text"] must be a text'),
        ({"inputs": {"text": "a", "id": True}}, {}, 422, 'inputs["id"] must be a string, a num'),
        ({"inputs": "a", "top_k": 0}, {}, 422, "top_k"),
        ({"inputs": "a", "top_k": "2"}, {}, 422, "top_k must be a whole number"),
        ({"inputs": "a", "topk": 1}, {}, 422, "topk"),
        ({"inputs": ["a"] * 1001}, {}, 422, "1,000"),
        (b"", {"Content_Length": "5000001"}, 413, "5,000,000 bytes"),
        ({"inputs": "a"}, {"Content_Type": "text/plain"}, 415, "application/json"),
        ({"inputs": "a"}, {"Host": "rebound.example"}, 421, "--allow-host"),
        ({"inputs": "a"}, {"Origin": "http://localhost:1"}, 403, "origin"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_gets_its_cause(server, body, headers, status, cause):
    reply = server.ask("/predict", body, **headers)
    assert reply.status == status
    assert cause in reply.json()["detail"]
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_body_of_unstated_length_is_refused_before_its_end(server):
    connection = server.connect()
    connection.putrequest("POST", "/predict")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders()
    connection.send(b"%x\r\n%s\r\n" % (5_000_001, b" " * 5_000_001))
    assert connection.getresponse().status == 413
    connection.close()


def test_concurrent_requests_share_batches_and_each_gets_its_own_answer(server):
    texts = [text * 30 for text in tiny.TEXTS]
    before = server.metric("batches_total")
    with ThreadPoolExecutor(32) as pool:
        found = list(pool.map(server.predict, ([text] * 8 for text in texts)))
    assert [answers[-1] for answers in found] == close_to(hf_agn.load(ROUTER).predict(texts))
    assert server.metric("batches_total") - before < len(texts)


def test_a_failing_request_spares_its_batch_and_overload_is_refused(monkeypatch, caplog):
    monkeypatch.setenv("HF_AGN_MAX_WAITING_TEXTS", "3")
    scorer = hf_agn.load(ROUTER).scorer
    batches = []
    usual = scorer.answer

    def answer(texts):
        batches.append(texts)
        if "secret" in texts:
            raise RuntimeError("secret")
        return usual(texts)

    async def ask_at_once(batcher, texts):
        calls = (batcher.predict(scorer, [text], None, 0) for text in texts)
        return await asyncio.gather(*calls, return_exceptions=True)

    monkeypatch.setattr(scorer, "answer", answer)
    first, bad, third, late = asyncio.run(ask_at_once(Batcher(), ["card", "secret", "fog", "late"]))

    assert batches[0] == ["card", "secret", "fog"]
    assert [*first, *third] == close_to(hf_agn.load(ROUTER).predict(["card", "fog"]))
    assert (bad.status, late.status, late.headers) == (500, 503, {"Retry-After": "1"})
    assert "secret" not in caplog.text + bad.message


def test_clients_that_were_answered_together_stay_in_one_batch(monkeypatch):
    scorer = hf_agn.load(ROUTER).scorer
    sizes = []
    answer = scorer.answer
    monkeypatch.setattr(scorer, "answer", lambda texts: sizes.append(len(texts)) or answer(texts))
    monkeypatch.setattr(scorer, "is_instant", False)
    monkeypatch.setattr(batching, "SECONDS_BETWEEN_REQUESTS", 0.05)

    async def client(batcher, place):
        for _ in range(3):
            await batcher.predict(scorer, ["card"], None, 4)
            for _ in range(place):  # Each comes back one turn of the loop after the last.
                await asyncio.sleep(0)

    async def clients(batcher):
        await asyncio.gather(*(client(batcher, place) for place in range(8)))

    asyncio.run(clients(Batcher()))
    assert sizes == [8, 8, 8]


def start_request(server, body, sent):
    connection = server.connect()
    connection.request("POST", "/predict", body[:sent], {"Content-Length": str(len(body))})
    return connection


def test_bodies_in_memory_are_bounded_and_sigterm_lets_a_request_finish():
    body = json.dumps({"inputs": "secret " * 12_000}).encode()
    limits = {"HF_AGN_MAX_REQUEST_MB": "0.1", "HF_AGN_MAX_WAITING_MB": "0.1"}
    with serving(ROUTER, **limits) as server:
        slow = start_request(server, body, -1)
        server.ask("/health?secret")
        wait_until(lambda: server.ask("/predict", {"inputs": "secret"}).status == 503)
        assert server.ask("/predict", {"inputs": "a"}).headers["Retry-After"] == "1"

        server.process.terminate()
        wait_until(lambda: not is_listening(server))
        slow.send(body[-1:])

        assert len(json.load(slow.getresponse())) == 1
        slow.close()
        assert "secret" not in "".join(server.process.communicate(timeout=60))
        assert server.process.returncode == 0


def is_listening(server):
    try:
        return server.ask("/health").status == 200
    except ConnectionError:
        return False


def test_an_open_address_needs_a_key(cli, monkeypatch):
    monkeypatch.delenv("HF_AGN_API_KEY", raising=False)
    outcome = cli("serve", ROUTER, "--host", "0.0.0.0", "--api-key", " ")
    assert outcome.status == 2
    assert "needs a key" in outcome.err


def test_a_port_in_use_is_named(cli, server):
    assert "Give another --port" in cli("serve", ROUTER, "--port", server.port).err


def test_an_open_address_answers_to_numbers_and_to_the_names_that_it_was_given():
    access = Access("k", ["0.0.0.0", "Tickets.example:443"], False)
    key = {b"x-api-key": b"k"}
    for host in (b"192.0.2.7:8000", b"[2001:db8::1]", b"tickets.example"):
        access.check("/info", key | {b"host": host})
    for host in (b"other.example", b"other.example@localhost", b"", b"[x"):
        with pytest.raises(Refusal, match="Host"):
            access.check("/info", key | {b"host": host})


def test_metrics_count_requests_labels_and_the_unsure():
    with serving(ROUTER) as server:
        answers = server.predict(["my card was charged twice", "rain and fog", "rain and fog"])
        server.ask("/secret")
        text = server.ask("/metrics").text
    families = text_string_to_metric_families(text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["hf_agn_requests_total", "/predict", "200"] == 1
    assert found["hf_agn_requests_total", "other", "404"] == 1
    assert found["hf_agn_request_seconds_count", "/predict"] == 1
    assert found["hf_agn_answers_total", answers[1]["label"]] == 2
    assert found["hf_agn_unsure_share",] == sum(answer["unsure"] for answer in answers) / 3


@pytest.mark.long
def test_a_replaced_folder_is_taken_up_and_a_damaged_one_is_not(trained, student, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "m")
    old, new = (hf_agn.load(model).predict("refund") for model in (folder, student / "export"))
    with serving(folder) as server:

        def keeps_answering_until(name, count):
            wait_until(
                lambda: (
                    server.predict("refund") in (close_to(old), close_to(new))
                    and server.metric(name) >= count
                )
            )

        (folder / "model.safetensors").write_bytes(b"cut off")
        keeps_answering_until("failed_loads_total", 1)
        assert server.predict("refund") == close_to(old)

        hf_agn.export(student / "export", folder, overwrite=True)
        keeps_answering_until("loads_total", 2)
        assert server.predict("refund") == close_to(new)
        schemas = server.ask("/openapi.json").json()["components"]["schemas"]
        labels = schemas["Prediction"]["properties"]["label"]["enum"]
        assert labels == list(hf_agn.load(folder).task.labels)
        assert "The earlier model goes on serving" in server.stop()


@pytest.mark.long
def test_schemathesis_finds_the_description_true(tickets, python):
    with serving(tickets, HF_AGN_API_KEY="k") as server:
        for wrong in ({}, {"Authorization": "Bearer K"}, {"X_API_Key": "ké"}):
            assert server.ask("/info", **wrong).status == 401
        printed = python(
            *("-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--checks=all"),
            *("--header=Authorization: Bearer k", "--max-examples=25", "--seed=0"),
            *("--generation-database=none", "--suppress-health-check=all", "--no-color"),
        )
    assert "Tested: 6" in printed


@pytest.mark.skipif(shutil.which("curl") is None, reason="curl is not on the PATH")
def test_the_readmes_two_lines_work_without_torch(student, tmp_path, monkeypatch):
    variables = bare.environment(tmp_path / "site", *bare.serving_requirements())
    (tmp_path / "site" / "hf_agn").symlink_to(tiny.ROOT / "hf_agn")
    assert not (tmp_path / "site" / "torch").exists()
    readme = (tiny.ROOT / "README.md").read_text()
    folder, call = re.search(r"^hf-agn serve (\S+).*\n(curl .*)", readme, re.MULTILINE).groups()
    shutil.copytree(student / "export", tmp_path / folder)
    monkeypatch.chdir(tmp_path)

    with serving(folder, program=("-S", "-m", "hf_agn"), **variables) as server:
        command = shlex.split(call.replace("8000", str(server.port)))
        printed = subprocess.run(command, check=True, capture_output=True).stdout
        assert "slower" not in server.stop()

    expected = hf_agn.load(student / "export").predict(json.loads(command[-1])["inputs"])
    assert json.loads(printed) == close_to(expected)
