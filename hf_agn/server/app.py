"""The server's endpoints, and the FastAPI app that routes to them."""

import asyncio
import base64
import hashlib
import logging
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hf_agn import __version__, limits
from hf_agn.errors import listing
from hf_agn.explaining.predictor import explain_texts
from hf_agn.inference.task_schema import ranked_labels
from hf_agn.server.access import Access
from hf_agn.server.batching import Batcher
from hf_agn.server.gate import Gate, json_response
from hf_agn.server.metrics import Metrics
from hf_agn.server.openapi import Info, describe
from hf_agn.server.refusals import overloaded
from hf_agn.server.reloading import ServedModel
from hf_agn.server.requests import NO_ID, Query, RequestModels, read_query
from hf_agn.utils.cores import work_alone
from hf_agn.utils.local_paths import short_name

logger = logging.getLogger(__name__)

MISSING_HEADER = "X-Missing-Columns"
# An explanation asks the model many times, so few may wait. Set by hand.
MAX_WAITING_EXPLANATIONS = 8


def _page_response() -> Response:
    """Return the HTML page for trying the model in a browser.

    Its Content-Security-Policy lets only the page's script run, and connect only to this server.
    """
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    [script] = re.findall("<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"
    )
    return Response(page, media_type="text/html", headers={"Content-Security-Policy": policy})


class Endpoints:
    """The handler of each route, and the state that they share."""

    def __init__(self, model: ServedModel, needs_key: bool) -> None:
        self.model = model
        self.needs_key = needs_key
        self.batcher = Batcher()
        self.metrics = Metrics(model, self.batcher)
        self.request_models = RequestModels(model.predictor.task)
        self.explainer = ThreadPoolExecutor(1, initializer=work_alone)
        self.explanations = asyncio.Semaphore(MAX_WAITING_EXPLANATIONS)
        self.reported_missing: set[str] = set()

    def _current_request_models(self) -> RequestModels:
        """Return the pydantic models that validate requests, rebuilt if the classifier changed."""
        task = self.model.predictor.task
        if self.request_models.task is not task:
            self.request_models = RequestModels(task)
        return self.request_models

    def _reply(self, results: Sequence[Mapping[str, object]], query: Query) -> Response:
        """Return the results as a JSON response, each with the `id` of its input, if it had one.

        If the request lacks columns that the model was trained on, a header names them, and a
        warning is logged the first time that each is missing.
        """
        pairs = zip(query.ids, results, strict=True)
        found = [one if id_ is NO_ID else {"id": id_, **one} for id_, one in pairs]
        reply = json_response(list(map(ranked_labels, found)) if query.is_ranked else found)
        if query.missing:
            reply.headers[MISSING_HEADER] = ",".join(quote(name, safe="") for name in query.missing)
            if not self.reported_missing.issuperset(query.missing):
                self.reported_missing.update(query.missing)
                logger.warning(
                    f"A request lacks {listing(query.missing)}, which the model was trained with, "
                    "so its answers may be worse."
                )
        return reply

    async def predict(self, request: Request) -> Response:
        """Handle `POST /predict`: reply with a prediction for each input, in order.

        Concurrent requests are scored in one batch.
        """
        scorer = self.model.predictor.scorer
        body = request.scope["body"]
        query = read_query(body, self._current_request_models().predict, scorer.task)
        found = await self.batcher.predict(scorer, query.texts, query.top_k, len(body))
        self.metrics.count_answers(found)
        return self._reply(found, query)

    async def explain(self, request: Request) -> Response:
        """Reply with each word's contribution to the answer for each input."""
        scorer = self.model.predictor.scorer
        body = request.scope["body"]
        query = read_query(body, self._current_request_models().explain, scorer.task)
        if self.explanations.locked():
            raise overloaded()
        async with self.explanations:
            work = self.explainer.submit(explain_texts, scorer, query.texts, query.label)
            found = await asyncio.wrap_future(work)
        # The counts of the training rows are for whoever holds the model, and not for its clients.
        for word in (word for explanation in found for word in explanation["words"]):
            word.pop("counts", None)
        return self._reply(found, query)

    async def health(self, request: Request) -> Response:
        """Reply that the server is up."""
        return json_response({"status": "ok"})

    async def info(self, request: Request) -> Response:
        """Reply with the model's labels, columns and policy, and the server's limits."""
        task = self.model.predictor.task
        token_limits = self.model.predictor.scorer.token_limits
        info = Info(
            model=short_name(self.model.options.model),
            version=__version__,
            labels=list(task.labels),
            multi_label=task.multi_label,
            label_order=list(task.label_order) or None,
            text_columns=list(task.columns.text or ["text"]),
            text_pair_column=task.columns.pair,
            feature_columns=task.columns.feature_names,
            policy=task.stored()["policy"],
            loads=self.model.loads,
            limits={
                "bytes": limits.REQUEST.size,
                "texts": limits.REQUEST_TEXTS.size,
                "explained_texts": limits.EXPLAINED_TEXTS.size,
                "window_tokens": token_limits.window,
                "counted_tokens": token_limits.counted,
            },
        )
        return json_response(info.model_dump())

    async def prometheus(self, request: Request) -> Response:
        """Reply with the metrics, in Prometheus's text format."""
        return Response(generate_latest(self.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def openapi(self, request: Request) -> Response:
        """Reply with the OpenAPI document for the model that is served now."""
        return json_response(describe(self._current_request_models(), self.needs_key))

    async def page(self, request: Request) -> Response:
        """Reply with the page for trying the model."""
        return _page_response()


def build_app(model: ServedModel, access: Access) -> FastAPI:
    """Return the FastAPI app that serves `model`, and reloads it when its folder changes.

    `access` checks each request's API key, Host and Origin.
    """

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        """Watch the model's folder while the server runs."""
        watcher = asyncio.create_task(model.watch())
        yield
        watcher.cancel()

    endpoints = Endpoints(model, needs_key=access.key is not None)
    routes = {
        "/predict": ("POST", endpoints.predict),
        "/explain": ("POST", endpoints.explain),
        "/health": ("GET", endpoints.health),
        "/info": ("GET", endpoints.info),
        "/metrics": ("GET", endpoints.prometheus),
        "/openapi.json": ("GET", endpoints.openapi),
        "/": ("GET", endpoints.page),
    }
    # FastAPI's own description cannot follow a model that changes, and its pages load scripts.
    app = FastAPI(openapi_url=None, lifespan=lifespan, redirect_slashes=False)
    for path, (method, endpoint) in routes.items():
        app.add_route(path, endpoint, methods=[method])
    app.add_middleware(Gate, access=access, metrics=endpoints.metrics, paths=routes.keys())
    return app
