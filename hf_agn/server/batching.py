"""Dynamic batching: concurrent requests share a batch. On an idle server, none waits."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hf_agn import limits
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.results import Prediction
from hf_agn.server.refusals import Refusal, failure, overloaded
from hf_agn.task import Answers, Text

# Both were set by hand. A student's table scores a batch of so many bytes sooner than a thread
# could take it over.
BYTES_WITHOUT_A_THREAD = 16_000
SECONDS_BETWEEN_REQUESTS = 0.001  # After a longer gap, a batch waits for no more requests.


class Job(NamedTuple):
    """One request's texts, and the future that gets their predictions."""

    scorer: Scorer
    texts: list[Text]
    top_k: int | None
    size: int  # of the request, in bytes
    done: "asyncio.Future[list[Prediction] | Refusal]"


def _predict(jobs: list[Job]) -> list[list[Prediction] | Refusal]:
    """Score several requests' texts as one batch, and return each request's predictions.

    If the batch fails, each request is tried alone. One that still fails gets an HTTP 500 error in
    place of its predictions.
    """
    scorer = jobs[0].scorer
    try:
        answers = scorer.answer([text for job in jobs for text in job.texts])
        shared = scorer.task.predictions(answers)
    except Exception as error:
        return [failure(error)] if len(jobs) == 1 else [_predict([job])[0] for job in jobs]
    found: list[list[Prediction] | Refusal] = []
    end = 0
    for job in jobs:
        rows = slice(end, end := end + len(job.texts))
        if job.top_k is None:
            found.append(shared[rows])
        else:
            own = Answers(*(column[rows] for column in answers))
            found.append(scorer.task.predictions(own, job.top_k))
    return found


class Batcher:
    """A queue of requests, and one worker that scores them in batches."""

    def __init__(self) -> None:
        self.waiting: deque[Job] = deque()
        self.texts = 0  # waiting, or being scored
        self.max_texts = limits.WAITING_TEXTS.size
        self.batches = 0
        self.worker: asyncio.Task[None] | None = None
        self.thread = ThreadPoolExecutor(1)  # A scorer spreads its batch over the cores itself.

    async def predict(
        self, scorer: Scorer, texts: list[Text], top_k: int | None, size: int
    ) -> list[Prediction]:
        """Queue the texts, and return their predictions once their batch is scored.

        Args:
            scorer: The model that the request was read for.
            texts: The request's inputs.
            top_k: How many of the likeliest labels to add to each prediction.
            size: The request's size in bytes, which decides whether it is worth a thread.

        Raises:
            Refusal: If too many texts are waiting (503), or the model fails on these (500).
        """
        if not texts:
            return []
        if self.texts and self.texts + len(texts) > self.max_texts:
            raise overloaded()
        job = Job(scorer, texts, top_k, size, asyncio.get_running_loop().create_future())
        self.waiting.append(job)
        self.texts += len(texts)
        if self.worker is None or self.worker.done():
            self.worker = asyncio.create_task(self._work())
        if isinstance(found := await job.done, Refusal):
            raise found
        return found

    def _next_batch(self) -> list[Job]:
        """Remove and return the oldest queued request, and those after it that fit in a batch.

        A batch has one scorer: after a reload, earlier requests still go to the earlier model.
        """
        jobs = [self.waiting.popleft()]
        room = TEXTS_PER_CHUNK - len(jobs[0].texts)
        while self.waiting and self.waiting[0].scorer is jobs[0].scorer:
            room -= len(self.waiting[0].texts)
            if room < 0:
                break
            jobs.append(self.waiting.popleft())
        return jobs

    async def _wait_for_next_requests(self, answered: int) -> None:
        """Delay the next batch while requests keep arriving, until `answered` more are queued.

        `answered` is the number of requests in the last batch, whose clients may send again at
        once. Without the delay, the first to come back would get a batch to itself.
        """
        expected = len(self.waiting) + answered
        seen = -1
        while seen < len(self.waiting) < expected and self.texts < TEXTS_PER_CHUNK:
            seen = len(self.waiting)
            await asyncio.sleep(SECONDS_BETWEEN_REQUESTS)

    async def _work(self) -> None:
        """Score batches until the queue is empty."""
        while self.waiting:
            jobs = self._next_batch()
            if jobs[0].scorer.is_instant and sum(j.size for j in jobs) <= BYTES_WITHOUT_A_THREAD:
                found = _predict(jobs)
            else:
                found = await asyncio.wrap_future(self.thread.submit(_predict, jobs))
            self.batches += 1
            for job, result in zip(jobs, found, strict=True):
                self.texts -= len(job.texts)
                if not job.done.cancelled():
                    job.done.set_result(result)
            if len(jobs) > 1 and not jobs[0].scorer.is_instant:
                await self._wait_for_next_requests(len(jobs))
