"""Answers the requests that are waiting together, since a batch costs far less than its parts."""

import time
from collections import defaultdict, deque
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Condition, Thread

from nextwatch.serving.http.bodies import Answer, RecommendRequest, SimilarRequest
from nextwatch.serving.http.live import LiveBundle
from nextwatch.serving.question import Question
from nextwatch.serving.recommender import Recommender
from nextwatch.serving.rows import Recommendation

MOST_WAITING = 256
LONGEST_WAIT = 2.0
"""In seconds. While a request has waited longer than this, no other is taken on."""
_LARGEST_BATCH = 64


class OverloadedError(Exception):
    pass


@dataclass(frozen=True)
class _Job:
    body: RecommendRequest | SimilarRequest
    answer: Future[Answer] = field(default_factory=Future)
    arrived: float = field(default_factory=time.monotonic)

    def finish(self, recommender: Recommender, rows: list[Recommendation]) -> None:
        version = recommender.manifest.version
        # FastAPI checks it, and a fault then costs one request in place of this thread.
        self.answer.set_result(Answer.model_construct(version=version, recommendations=rows))


class Batcher:
    """One thread takes whatever has arrived, and never waits for more."""

    def __init__(self, live: LiveBundle) -> None:
        self._live, self._waiting, self._arrival = live, deque[_Job](), Condition()
        Thread(target=self._work, daemon=True).start()

    def submit(self, body: RecommendRequest | SimilarRequest) -> Future[Answer]:
        job, waiting = _Job(body), self._waiting
        with self._arrival:
            is_behind = waiting and job.arrived - waiting[0].arrived > LONGEST_WAIT
            if is_behind or len(waiting) >= MOST_WAITING:
                raise OverloadedError
            waiting.append(job)
            self._arrival.notify()
        return job.answer

    def _work(self) -> None:
        while True:
            # In this order, so that an idle server holds on to no replaced bundle.
            _answer(self._next_jobs(), self._live.recommender)

    def _next_jobs(self) -> list[_Job]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting)
            jobs = [self._waiting.popleft() for _ in range(min(len(self._waiting), _LARGEST_BATCH))]
        return [job for job in jobs if job.answer.set_running_or_notify_cancel()]


def _answer(jobs: list[_Job], recommender: Recommender) -> None:
    kinds = defaultdict[Hashable, list[tuple[_Job, Question]]](list)
    for job in jobs:
        try:
            if isinstance(job.body, SimilarRequest):
                job.finish(recommender, recommender.similar(**job.body.model_dump()))
            else:
                question = recommender.question(**job.body.model_dump())
                kinds[question.kind].append((job, question))
        except Exception as error:
            job.answer.set_exception(error)
    for asked in kinds.values():
        _answer_together(recommender, asked)


def _answer_together(recommender: Recommender, asked: list[tuple[_Job, Question]]) -> None:
    try:
        lists = recommender.answers([question for _, question in asked])
    except Exception as error:
        if len(asked) == 1:
            asked[0][0].answer.set_exception(error)
        else:  # So that only the one at fault fails.
            for one in asked:
                _answer_together(recommender, [one])
    else:
        for (job, _), rows in zip(asked, lists, strict=True):
            job.finish(recommender, rows)
