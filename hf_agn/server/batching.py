"""Letting concurrent requests share batches. On an idle server, none waits for company."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hf_agn import limits
from hf_agn.inference.predictor import TEXTS_PER_CHUNK, Scorer
from hf_agn.results import Prediction
from hf_agn.server.refusals import Refusal, failure, overloaded
from hf_agn.task import Answers, Text

# A student's table is done with a batch of so many bytes sooner than a thread could take it over.
BYTES_WITHOUT_A_THREAD = 16_000
SECONDS_BETWEEN_REQUESTS = 0.001


class Job(NamedTuple):
    scorer: Scorer
    texts: list[Text]
    top_k: int | None
    size: int  # of the request, in bytes
    done: "asyncio.Future[list[Prediction] | Refusal]"


def _predict(jobs: list[Job]) -> list[list[Prediction] | Refusal]:
    """If the batch fails, each request is tried alone."""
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
    def __init__(self) -> None:
        self.waiting: deque[Job] = deque()
        self.texts = 0  # waiting, or being scored
        self.most_texts = limits.WAITING_TEXTS.size
        self.batches = 0
        self.worker: asyncio.Task[None] | None = None
        self.thread = ThreadPoolExecutor(1)  # A scorer spreads its batch over the cores itself.

    async def predict(
        self, scorer: Scorer, texts: list[Text], top_k: int | None, size: int
    ) -> list[Prediction]:
        if not texts:
            return []
        if self.texts and self.texts + len(texts) > self.most_texts:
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
        """After a reload, the earlier requests still go to the model that they were read for."""
        jobs = [self.waiting.popleft()]
        room = TEXTS_PER_CHUNK - len(jobs[0].texts)
        while self.waiting and self.waiting[0].scorer is jobs[0].scorer:
            room -= len(self.waiting[0].texts)
            if room < 0:
                break
            jobs.append(self.waiting.popleft())
        return jobs

    async def _let_clients_return(self, answered: int) -> None:
        """Wait while requests keep coming. Otherwise the first would get a batch to itself."""
        expected, seen = len(self.waiting) + answered, -1
        while seen < len(self.waiting) < expected and self.texts < TEXTS_PER_CHUNK:
            seen = len(self.waiting)
            await asyncio.sleep(SECONDS_BETWEEN_REQUESTS)

    async def _work(self) -> None:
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
                await self._let_clients_return(len(jobs))
