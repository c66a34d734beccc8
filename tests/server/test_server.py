import asyncio
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from servers import run_command, running, wait_until

from hf_hierzs import distill, fit
from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.settings import ARGUMENTS

pytest.importorskip("fastapi")

import httpx

from hf_hierzs.server.api import RequestLimits, create_api
from hf_hierzs.server.batching import Batcher
from hf_hierzs.server.schema import Parameters, Result

LIMITS = RequestLimits(megabytes=0.5, texts=150, open_requests=3)
TEXTS = ["good bread", "a history of wine", "", "fish and rice"]


class Gated:
    """A classifier that notes each call, and holds it until `gate` is set."""

    def __init__(self, inner):
        self.inner, self.calls, self.gate = inner, [], threading.Event()

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def classify(self, texts):
        self.calls.append(texts)
        assert self.gate.wait(60)
        if "poison" in texts:
            raise RuntimeError("a secret of the server")
        return self.inner.classify(texts)


@pytest.fixture(scope="module")
def classify(tiny_embedding, shops):
    return Classifier.load(tiny_embedding, taxonomy=shops, dtype="float32")


@pytest.fixture(scope="module")
def client(classify):
    with running(create_api(classify, LIMITS)) as address, connect(address) as client:
        yield client


def connect(address):
    return httpx.Client(base_url=address, trust_env=False, verify=False, timeout=60)


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return [approximately(item) for item in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@pytest.mark.parametrize(
    ("inputs", "parameters"),
    [
        ("good bread", None),
        ([], {}),
        ({"title": "good bread", "price": 2.5, "note": None}, None),
        ([{"title": "wine", "tags": ["grapes", "history"]}, "fish", {}], {"top_k": 1}),
        (TEXTS, {"threshold": 0, "multi_label": False, "return_all_scores": True, "decoding": None}),
        (TEXTS * 35, {"within": "Food", "exclude": ["Sushi"], "threshold": 0.01}),
        (TEXTS, {"top_k": 2, "depth": "leaf", "clean": False}),
        (TEXTS * 20, {"within": [["Arts"], ["Books"], ["Food"], ["Pizza"], ["Sushi"]] * 16, "top_k": 1}),
        (TEXTS, {"candidate_labels": ["bread", "wine"], "threshold": 0.01}),
        (TEXTS, {"taxonomy": {"food": ["bread", "wine"]}, "threshold": 0.01}),
    ],
)
def test_it_returns_what_the_pipeline_does(client, classify, inputs, parameters):
    found = client.post("/classify", json={"inputs": inputs, "parameters": parameters}).json()
    assert found == approximately(classify(inputs, **parameters or {}))
    for result in found if isinstance(found, list) else [found]:
        assert Result.model_validate(result).model_extra == {}


def test_it_describes_itself(client, shops):
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/taxonomy").json() == shops.to_records()
    body = client.get("/openapi.json").json()["paths"]["/classify"]["post"]["requestBody"]["content"]
    assert "top_k" in body["application/json"]["schema"]["properties"]["parameters"]["properties"]
    assert client.post("/classify", json=body["application/json"]["example"]).status_code == 200
    assert client.get("/classify").json() == {"error": "Method Not Allowed"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "LocalHost:9000"}, 200),  # a container's published port
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Origin": "https://labels.example.org", "Sec-Fetch-Site": "same-origin"}, 200),  # /docs behind nginx
    ],
)
def test_only_programs_and_the_servers_own_page_are_answered(client, headers, status):
    assert client.get("/taxonomy", headers=headers).status_code == status
    assert client.post("/classify", json={"inputs": "bread"}, headers=headers).status_code == status


def test_an_explanation_holds_only_words_also_where_the_server_asks_for_it(classify):
    fitted = fit(classify, [("good bread", ["Bakeries"]), ("a novel", ["Books"])])
    why = fitted("good bread", explain=True)["why"]
    assert why.keys() > {"words"}
    for classifier, parameters in ((fitted, {"explain": True}), (fitted.with_arguments(explain=True), None)):
        with running(create_api(classifier, LIMITS)) as address, connect(address) as client:
            found = client.post("/classify", json={"inputs": "good bread", "parameters": parameters}).json()
        assert found["why"] == {"words": approximately([list(pair) for pair in why["words"]])}


def test_a_student_is_served_without_its_encoder(classify, tmp_path, monkeypatch):
    words = ["bread", "wine", "fish", "novel", "cheese", "painting", "cake", "rice", "history", "grapes", "good"]
    student = distill(classify, [" ".join(three) for three in product(words, repeat=3)])
    student.save_pretrained(tmp_path)
    expected = student(TEXTS, defer=0)
    monkeypatch.delattr("hf_hierzs.encoders.sentence_encoder.SentenceEncoder.encode_ids")

    def visit(address):
        with connect(address) as client:
            return client.post("/classify", json={"inputs": TEXTS}).json()

    command = ["serve", "--model", str(tmp_path), "--defer", "0", "--port", "0"]
    assert run_command(command, visit, monkeypatch) == (0, approximately(expected))


def test_a_row_must_have_the_fields_that_the_model_was_fitted_on(classify):
    with running(create_api(classify.with_settings(fields=("title", "note")), LIMITS)) as address:
        rows = [{"Title": "wine", "note": "", "id": 7}] * 70
        with connect(address) as client:
            assert client.post("/classify", json={"inputs": rows}).json()[0]["sequence"] == rows[0]
            response = client.post("/classify", json={"inputs": [*rows, {"title": "wine"}]})
    assert (response.status_code, "Input 70 lacks 'note'" in response.json()["error"]) == (422, True)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b'{"inputs": "a",}', 400, "line 1 column 16"),
        (b"", 400, "Invalid JSON"),
        (b'{"inputs": "caf\xe9"}', 400, "Invalid JSON"),
        (b"[" * 100_000, 400, "recursion limit"),
        (b'["a"]', 422, 'Send {"inputs"'),
        (b'{"text": "a"}', 422, "no key 'text'"),
        (b'{"inputs": ["a", 5]}', 422, "'inputs' is not of a form"),
        (b'{"inputs": "a", "parameters": 5}', 422, "'parameters' is not of a form"),
        (b'{"inputs": "%s"}' % (b"a" * 600_000), 413, "limit of 0.5 MB"),
        (b'{"inputs": [%s"a"]}' % (b'"a",' * 150), 413, "151 texts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_the_cause(client, body, status, message):
    for content in (body, iter([body])):  # with a stated length, and in chunks
        response = client.post("/classify", content=content)
        assert response.status_code == status
        assert message in response.json()["error"]


@pytest.mark.parametrize(
    ("parameters", "status", "message"),
    [
        ({"treshold": 0.5}, 422, "Did you mean 'threshold'?"),
        ({"threshold": 7}, 422, "from 0 to 1"),
        ({"multi_label": "yes"}, 422, "'multi_label' cannot take this value"),
        ({"top_k": 101}, 422, "100"),
        ({"within": "Fod"}, 422, "Did you mean 'Food'?"),
        ({"within": [["Food"], ["Arts"]]}, 422, "2 lists for 1 texts"),
        ({"taxonomy": {}}, 422, "label"),
        ({"taxonomy": [f"dish {n}" for n in range(1001)]}, 413, "1,001 labels"),
        ({"candidate_labels": ",".join(map(str, range(1001)))}, 413, "1,001 labels"),
        ({"candidate_labels": ["a" * 200_001]}, 413, "characters of labels, and the limit is 200,000"),
    ],
)
def test_a_bad_parameter_is_refused_with_the_cause(client, parameters, status, message):
    response = client.post("/classify", json={"inputs": "a", "parameters": parameters})
    assert response.status_code == status
    assert message in response.json()["error"]


def test_too_many_scores_are_refused(client, monkeypatch):
    monkeypatch.setattr("hf_hierzs.server.api.MAX_SCORES", 20)
    response = client.post("/classify", json={"inputs": TEXTS, "parameters": {"return_all_scores": True}})
    assert (response.status_code, "36 scores" in response.text) == (413, True)


def test_a_request_cannot_name_a_file_or_a_model(client, shops, tmp_path):
    shops.save(path := str(tmp_path / "labels.json"))
    closed = {*ARGUMENTS, "model", "judge", "judge_below", "reranker"} - Parameters.model_fields.keys()
    assert closed >= {"judge", "judge_below", "reranker", "rename", "hypothesis_template"}
    for name in (*closed, "taxonomy"):
        response = client.post("/classify", json={"inputs": "a", "parameters": {name: path}})
        assert (response.status_code, repr(name) in response.text) == (422, True)
    for parameters in ({"taxonomy": [path]}, {"candidate_labels": path}):
        response = client.post("/classify", json={"inputs": path, "parameters": parameters | {"threshold": 0}})
        assert response.status_code == 200
        assert "Food" not in response.text


def test_waiting_calls_share_a_batch_and_only_the_one_at_fault_fails(classify):
    plain, other = Gated(classify), Gated(classify.with_arguments(threshold=0))
    other.calls, other.gate = plain.calls, plain.gate
    plain.gate.set()
    calls = [
        (plain, ["bread"]),
        (other, ["wine"]),
        (plain, ["fish", "rice"]),
        (plain, ["cake"] * 62),
        (other, ["poison"]),
    ]

    async def all_at_once():
        batcher = Batcher()
        return await asyncio.gather(*(batcher.run(own.classify, texts) for own, texts in calls), return_exceptions=True)

    *results, error = asyncio.run(all_at_once())
    assert plain.calls == [["bread", "fish", "rice"], ["wine", "poison"], ["wine"], ["poison"], ["cake"] * 62]
    assert results == approximately([own.inner.classify(texts) for own, texts in calls[:-1]])
    assert isinstance(error, RuntimeError)


def test_overload_gets_a_503_at_once_and_a_long_request_takes_turns(classify):
    gated = Gated(classify)
    with running(create_api(gated, LIMITS)) as address, connect(address) as client, ThreadPoolExecutor(4) as pool:
        long = pool.submit(client.post, "/classify", json={"inputs": ["cake"] * 128})
        wait_until(lambda: gated.calls)
        short = [pool.submit(client.post, "/classify", json={"inputs": "bread"}) for _ in range(3)]
        wait_until(lambda: any(request.done() for request in short))
        (refused,) = (request.result() for request in short if request.done())
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert client.get("/health").status_code == 200
        gated.gate.set()
        assert sorted(request.result().status_code for request in (long, *short)) == [200, 200, 200, 503]
        assert gated.calls == [["cake"] * 64, ["bread"] * 2, ["cake"] * 64]
        failed = client.post("/classify", json={"inputs": "poison"})
        assert (failed.status_code, "secret" in failed.text) == (500, False)


def test_a_body_that_never_ends_gives_its_place_back(client, monkeypatch):
    monkeypatch.setattr("hf_hierzs.server.api.BODY_SECONDS", 0.01)
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as slow:
        slow.sendall(b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert slow.recv(12) == b"HTTP/1.1 408"


def test_the_command_listens_on_loopback_and_finishes_open_requests_on_sigterm(classify, monkeypatch, capsys):
    gated = Gated(classify)
    gated.gate.set()
    monkeypatch.setattr("hf_hierzs.cli.options.load_classifier", lambda *_: gated)

    def is_closed(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    def visit(address):
        gated.gate.clear()
        with connect(address) as client, ThreadPoolExecutor(1) as pool:
            request = pool.submit(client.post, "/classify", json={"inputs": "bread"})
            wait_until(lambda: ["bread"] in gated.calls)
            signal.raise_signal(signal.SIGTERM)
            wait_until(lambda: is_closed(urlsplit(address).port))
            gated.gate.set()
            return request.result().json()["sequence"]

    assert run_command(["serve", "--port", "0"], visit, monkeypatch) == (0, "bread")
    assert "Serving on http://127.0.0.1:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "is_loopback", "statuses"),
    [
        ([], True, [403, 403]),
        (["--allowed-host", "labels.example.org"], True, [200, 403]),
        ([], False, [200, 200]),
        (["--allowed-host", "labels.example.org"], False, [200, 403]),
    ],
)
def test_other_names_are_answered_when_allowed_or_off_loopback(flags, is_loopback, statuses, classify, monkeypatch):
    monkeypatch.setattr("hf_hierzs.cli.options.load_classifier", lambda *_: classify)
    monkeypatch.setattr("hf_hierzs.cli.serve.ip_address", lambda _: SimpleNamespace(is_loopback=is_loopback))

    def visit(address):
        with connect(address) as client:
            return [client.get("/health", headers={"Host": host}).status_code for host in ("labels.example.org", "b")]

    assert run_command(["serve", "--port", "0", *flags], visit, monkeypatch) == (0, statuses)


def test_the_commands_mistakes_come_before_the_model_loads(client, monkeypatch, capsys):
    for flags, message in (
        (["--port", str(client.base_url.port)], "Choose another --port"),
        (["--port", "70000"], "from 0 to 65535"),
        (["--max-texts", "0"], "--max-texts must be above 0"),
        (["--port", "0"], "no labels to choose from"),
    ):
        assert main(["serve", *flags]) == 2
        assert message in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve"]) == 2
    assert 'pip install ".[serve]"' in capsys.readouterr().err
