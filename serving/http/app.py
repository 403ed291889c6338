"""The routes."""

import asyncio
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from nextwatch.errors import InputError
from nextwatch.serving.http.batcher import Batcher, OverloadedError
from nextwatch.serving.http.bodies import Answer, Health, RecommendRequest, Refusal, SimilarRequest
from nextwatch.serving.http.guard import Guard, refusal
from nextwatch.serving.http.live import LiveBundle

_PROBLEMS_NAMED = 3


def make_app(live: LiveBundle, token: str | None) -> FastAPI:
    # FastAPI's documentation pages would load scripts from other hosts.
    app = FastAPI(title="nextwatch", version=version("nextwatch"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    batcher = Batcher(live)
    lists: dict[str, Any] = {
        "responses": {status: {"model": Refusal} for status in (400, 401, 403, 413, 422, 503)},
        # For the OpenAPI document. The guard is what checks.
        "dependencies": [Security(HTTPBearer(auto_error=False))] if token else [],
    }

    @app.post("/recommend", **lists)
    async def recommend(body: RecommendRequest) -> Answer:
        """The best videos for a known user, a history, or both."""
        return await asyncio.wrap_future(batcher.submit(body))

    @app.post("/similar", **lists)
    async def similar(body: SimilarRequest) -> Answer:
        """The videos that are most like one."""
        return await asyncio.wrap_future(batcher.submit(body))

    @app.get("/health")
    async def health() -> Health:
        """Which bundle is being served."""
        manifest = live.recommender.manifest
        return Health(
            status="stale" if live.problem else "ok", version=manifest.version, as_of=manifest.as_of
        )

    @app.exception_handler(InputError)
    async def refuse_input(request: Request, error: InputError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(OverloadedError)
    async def refuse_more(request: Request, error: OverloadedError) -> Response:
        return refusal(503, "too many requests are waiting; try again", {"Retry-After": "1"})

    @app.exception_handler(RequestValidationError)
    async def refuse_body(request: Request, error: RequestValidationError) -> Response:
        """FastAPI's own answer repeats the input, which may be huge or not JSON at all."""
        problems = dict.fromkeys(
            f"{own['loc'][:2][-1]}: {own['msg']}" for own in error.errors()[:_PROBLEMS_NAMED]
        )
        return refusal(422, "; ".join(problems))

    return app
