"""A server's Prometheus metrics. Plain counts cost a request less than the client's own types."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from hf_agn.results import Prediction
from hf_agn.server.batching import Batcher
from hf_agn.server.reloading import ServedModel

# Bounds of latency in seconds: the usual steps of 1, 2.5 and 5. A convention, not tuned.
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Metrics:
    """A Prometheus collector of requests and answers. Only the event loop's thread may use it."""

    def __init__(self, model: ServedModel, batcher: Batcher) -> None:
        self.model = model
        self.batcher = batcher
        self.requests = Counter[tuple[str, int]]()
        self.seconds: dict[str, float] = defaultdict(float)
        self.buckets: dict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKETS) + 1))
        self.labels = Counter[str]()
        self.texts = 0
        self.unsure = 0

    def count_request(self, path: str, status: int, seconds: float) -> None:
        """Count a finished request and its latency."""
        self.requests[path, status] += 1
        self.seconds[path] += seconds
        self.buckets[path][bisect.bisect_left(BUCKETS, seconds)] += 1

    def count_answers(self, predictions: list[Prediction]) -> None:
        """Add a reply's predictions to the running totals of texts, of each label and of unsure."""
        self.texts += len(predictions)
        for prediction in predictions:
            for label in prediction["labels"] if "labels" in prediction else [prediction["label"]]:
                self.labels[label] += 1
            self.unsure += prediction.get("unsure", False)

    def collect(self) -> Iterator[Metric]:
        """Yield every metric. `prometheus_client` calls this for each scrape."""
        requests = CounterMetricFamily("hf_agn_requests", "Requests.", labels=["path", "status"])
        for (path, status), count in self.requests.items():
            requests.add_metric([path, str(status)], count)
        latency = HistogramMetricFamily("hf_agn_request_seconds", "Latency.", labels=["path"])
        for path, counts in self.buckets.items():
            bounds = [*map(str, BUCKETS), "+Inf"]
            below = list(zip(bounds, itertools.accumulate(counts), strict=True))
            latency.add_metric([path], below, self.seconds[path])
        answers = CounterMetricFamily("hf_agn_answers", "Answers by label.", labels=["label"])
        for label in dict.fromkeys([*self.model.predictor.task.labels, *self.labels]):
            answers.add_metric([label], self.labels[label])
        yield from (requests, latency, answers)
        yield CounterMetricFamily("hf_agn_texts", "Texts classified.", self.texts)
        yield CounterMetricFamily("hf_agn_unsure", "Answers marked unsure.", self.unsure)
        share = self.unsure / max(self.texts, 1)
        yield GaugeMetricFamily("hf_agn_unsure_share", "The unsure share since the start.", share)
        yield CounterMetricFamily("hf_agn_batches", "Batches scored.", self.batcher.batches)
        yield CounterMetricFamily("hf_agn_loads", "Models loaded.", self.model.loads)
        yield CounterMetricFamily(
            "hf_agn_failed_loads", "Models that failed to load.", self.model.failed_loads
        )
