"""An embedding model behind an OpenAI-compatible `/embeddings` endpoint."""

import asyncio
import hashlib
import json
import math
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import httpx2
import numpy as np

from gateway.client.addresses import is_loopback
from gateway.models import calibration, splitting
from gateway.models.embedding import Prefixes, regrouped, unit
from gateway.settings import Settings
from tenants.models import Calibration, ModelUnavailable, Passage, TextRefused, Vector

# The most that Text Embeddings Inference takes by default, which is the least among common servers.
BATCH = 32
QUERY_SECONDS = 3
# After a failure, calls fail at once for this long, so that each search does not wait out a timeout.
REST_SECONDS = 5

# In tokens of four bytes, since the server's tokenizer is unknown.
_WINDOW = 254
_BUSY = (429, 502, 503)
# A server that fails on one text says 500, or 424 if it is Text Embeddings Inference.
_ABOUT_THE_TEXTS = (400, 413, 422, 424, 500)
_PAUSES = (0.5, 2)
_MAX_ANSWER_BYTES = 16 * 2**20


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        address, key = urlsplit(settings.needed("embedding_url")), settings.embedding_key
        if key and address.scheme == "http" and not is_loopback(address.hostname or ""):
            raise ModelUnavailable("KEEPGATE_EMBEDDING_URL must use https, since a key travels to it")
        if key and not (key.isascii() and key.isprintable()):
            raise ModelUnavailable("KEEPGATE_EMBEDDING_KEY must be one line of ASCII")
        path = address.path.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self.url, self.model = address._replace(path=path).geturl(), settings.needed("embedding_model")
        self.http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=None
        )
        self.dimensions: int | None = None
        self._seconds = settings.embedding_timeout_seconds
        self._resting: dict[bool, tuple[float, str]] = {}

    async def vectors(self, texts: Sequence[str], *, hurried: bool = False) -> list[Vector]:
        """A `hurried` call is a search's. It rests apart, so a batch that fails does not stop search."""
        until, why = self._resting.get(hurried, (0, ""))
        if time.monotonic() < until:
            raise ModelUnavailable(why)
        seconds = min(self._seconds, QUERY_SECONDS) if hurried else self._seconds
        try:
            async with asyncio.timeout(seconds):
                status, answer = await self._post(texts)
                for pause in () if hurried else _PAUSES:
                    if status in _BUSY:
                        await asyncio.sleep(pause)
                        status, answer = await self._post(texts)
        except TimeoutError:
            why = f"the embedding endpoint did not answer in {seconds} s"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            why = f"the embedding endpoint cannot be reached ({type(error).__name__})"
        else:
            if status == 200:
                count = len(texts)
                return (
                    self._read(answer, count)
                    if hurried
                    else await asyncio.to_thread(self._read, answer, count)
                )
            # Its own words may quote a note, or the key.
            why = f"the embedding endpoint answered {status}{_advice(status)}"
            if status in _ABOUT_THE_TEXTS:
                # That may be about these texts alone, and is no reason to stop for everyone.
                raise TextRefused(why)
        self._resting[hurried] = (time.monotonic() + REST_SECONDS, why)
        raise ModelUnavailable(why)

    async def _post(self, texts: Sequence[str]) -> tuple[int, bytearray]:
        # A server refuses an empty text, and half of a surrogate pair.
        inputs = [text.encode(errors="replace").decode().strip() or "-" for text in texts]
        asked = {"model": self.model, "input": inputs, "encoding_format": "float"}
        answer = bytearray()
        async with self.http.stream("POST", self.url, json=asked) as response:
            async for chunk in response.aiter_bytes():
                answer += chunk
                if len(answer) > _MAX_ANSWER_BYTES:
                    raise ModelUnavailable("the embedding endpoint's answer is too large")
        return response.status_code, answer

    def _read(self, answer: bytearray, count: int) -> list[Vector]:
        try:
            rows: list[dict[str, Any]] = json.loads(answer)["data"]
            placed = {row.get("index", place): row["embedding"] for place, row in enumerate(rows)}
            numbers = np.array([placed[place] for place in range(count)], np.float32)
            _, dimensions = numbers.shape
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise ModelUnavailable("the embedding endpoint did not give one vector for each text") from None
        if self.dimensions not in (None, dimensions):
            raise ModelUnavailable(
                f"the embedding endpoint now gives {dimensions} dimensions, not {self.dimensions}; "
                "restart the gateway if its model was changed"
            )
        self.dimensions = dimensions
        return [unit(row) for row in numbers]


class RemoteEmbedder:
    def __init__(self, endpoint: Endpoint, prefixes: Prefixes, dimensions: int, found: Calibration) -> None:
        self._endpoint, self._prefixes = endpoint, prefixes
        self.dimensions, self.calibration = dimensions, found
        # Two servers may give one name to different models.
        recipe = (endpoint.url.partition("?")[0], dimensions, prefixes, _WINDOW, splitting.VERSION)
        self.name = f"{endpoint.model}@{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"

    async def query(self, text: str) -> Vector:
        opening = text.encode(errors="replace")[: 4 * _WINDOW].decode(errors="ignore")
        return (await self._endpoint.vectors([self._prefixes.query + opening], hurried=True))[0]

    async def notes(self, texts: Sequence[tuple[str, str]]) -> list[list[Passage]]:
        cuts = await asyncio.to_thread(lambda: [splitting.split(*note, _tokens, _WINDOW) for note in texts])
        inputs = [self._prefixes.note + cut.text for note in cuts for cut in note]
        vectors: list[Vector] = []
        for start in range(0, len(inputs), BATCH):
            vectors += await self._endpoint.vectors(inputs[start : start + BATCH])
        return regrouped(cuts, vectors)


async def connect(settings: Settings) -> RemoteEmbedder:
    endpoint = Endpoint(settings)
    prefixes = Prefixes.known_for(endpoint.model)
    try:
        questions = await endpoint.vectors([prefixes.query + text for text in calibration.QUESTIONS])
        answers = await endpoint.vectors([prefixes.note + text for text in calibration.ANSWERS])
        return RemoteEmbedder(endpoint, prefixes, len(answers[0]), calibration.calibrate(questions, answers))
    except BaseException:
        await endpoint.http.aclose()
        raise


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / 4)


def _advice(status: int) -> str:
    if status in (401, 403):
        return "; check KEEPGATE_EMBEDDING_KEY"
    return "; check KEEPGATE_EMBEDDING_URL and KEEPGATE_EMBEDDING_MODEL" if status < 424 else ""
