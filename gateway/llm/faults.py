"""What a provider's refusal means, and whether asking again could help."""

import json
import math
import random
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

FIRST_PAUSE_SECONDS = 1.0
# A provider that asks for more than this has a quota to wait out, and the run goes on without it.
LONGEST_PAUSE_SECONDS = 60

# These come as a 429 too, and no wait mends them.
_OUT_OF_MONEY = re.compile("insufficient_quota|credit_balance|spend_limit|usage_limit|billing_")
# Anthropic also tells of it in a 400 with no code of its own.
_SAID_OUT_OF_MONEY = re.compile(
    r"Your credit balance is too low|You have reached your specified \D*usage limits"
)
_SECONDS = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)s")
_WORD = re.compile(r"[A-Za-z_]{1,48}")
_ADVICE = {
    401: "The operator should check KEEPGATE_LLM_API_KEY.",
    402: "The account is out of credit.",
    403: "The operator should check that KEEPGATE_LLM_API_KEY may use this model.",
    404: "The operator should check KEEPGATE_LLM_URL and KEEPGATE_LLM_MODEL.",
    429: "Its rate limit did not lift in time. Run it again later.",
}
_OTHERWISE = {
    3: "Redirects are not followed, so the operator should give KEEPGATE_LLM_URL its final address.",
    4: "The operator should check the model's name, its key and KEEPGATE_LLM_CONTEXT_TOKENS.",
}


def codes(content: bytes) -> list[str]:
    """The error's names for programs. Its message can quote the prompt or the key, and is never passed on."""
    error = _error(content)
    details = error["details"] if isinstance(error.get("details"), dict) else {}
    names = (details.get("error_code"), error.get("code"), error.get("type"), error.get("status"))
    return [name for name in names if isinstance(name, str) and _WORD.fullmatch(name)]


def sentence(status: int, content: bytes) -> str:
    named = codes(content)
    advice = _ADVICE.get(402 if _out_of_money(content) else status) or _OTHERWISE.get(status // 100)
    code = f" ({named[0]})" if named else ""
    return f"the provider answered {status}{code}. {advice or 'Run it again later.'}"


def pause_before_retry(response: httpx2.Response, content: bytes, attempt: int) -> float | None:
    """Seconds, or None if the same request would fail again."""
    status, told = response.status_code, response.headers.get("x-should-retry")
    passing = told == "true" or status in (408, 409, 429) or (status >= 500 and status != 501)
    if not passing or told == "false" or _out_of_money(content):
        return None
    if (asked := _retry_after(response.headers)) is None and (asked := _retry_delay(content)) is None:
        return backoff(attempt)
    return asked if asked <= LONGEST_PAUSE_SECONDS else None


def backoff(attempt: int) -> float:
    return FIRST_PAUSE_SECONDS * (1 << attempt) * random.uniform(0.75, 1)


def _error(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        said = json.loads(content)
        # Gemini puts its error in a list.
        if isinstance(error := (said[0] if isinstance(said, list) else said)["error"], dict):
            return error
    return {}


def _out_of_money(content: bytes) -> bool:
    said = str(_error(content).get("message"))
    return any(map(_OUT_OF_MONEY.search, codes(content))) or bool(_SAID_OUT_OF_MONEY.match(said))


def _retry_delay(content: bytes) -> float | None:
    """Gemini sends no `Retry-After`, and gives the wait among its error's details."""
    details = _error(content).get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and (delay := _SECONDS.fullmatch(str(detail.get("retryDelay")))):
            return float(delay[1])
    return None


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(0, seconds)
    with suppress(ValueError, TypeError, OverflowError):
        return max(
            0, (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds()
        )
    return None
