"""The providers' wire formats, errors, rate limits and cut-off answers, on a server of our own."""

import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from gateway.llm import faults, provider
from gateway.llm.dialects import Anthropic, OpenAI
from gateway.llm.provider import Provider, configured
from gateway.settings import Settings
from tenants.errors import Misconfigured
from tenants.upkeep.runs import untrusted
from tenants.upkeep.runs.model import Completion, ModelFault, Prompt
from tests.support.gateways import run
from tests.support.model_server import chat, error, message, serving_a_model

KEY = "a-key-for-this-test"
PROMPT = Prompt("Be brief.", "A note's text.", untrusted.schema_of("things", {"a": {"type": "string"}}, 3))


@pytest.fixture(scope="module")
def _server():
    with serving_a_model() as running:
        yield running


@pytest.fixture
def server(_server):
    return _server.reset()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(provider, "sleep", sleep)
    return taken


def ask(server, *replies, dialect=OpenAI, log=lambda _: None, **changes):
    server.replies += replies
    model = replace(Provider(dialect(), server.url, "small", KEY), **changes)
    return run(model.complete(PROMPT, 100, log))


def fault(server, *replies, **options):
    with pytest.raises(ModelFault) as raised:
        ask(server, *replies, **options)
    return raised.value


def test_an_openai_request_carries_the_key_the_cap_and_the_schema(server):
    assert ask(server, chat("Yes.")) == Completion("Yes.", "whole", 300, 50)

    [(path, headers, body)] = server.calls
    assert (path, headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert [each["role"] for each in body["messages"]] == ["system", "user"]
    assert (body["max_tokens"], body["response_format"]["json_schema"]["schema"]) == (100, PROMPT.schema)


def test_an_anthropic_request_has_its_own_headers_and_no_bounds_in_its_schema(server):
    assert ask(server, message("Yes."), dialect=Anthropic) == Completion("Yes.", "whole", 300, 50)

    [(path, headers, body)] = server.calls
    assert (path, headers["x-api-key"], headers["anthropic-version"]) == ("/v1/messages", KEY, "2023-06-01")
    assert (body["system"], body["max_tokens"], headers["authorization"]) == ("Be brief.", 100, None)
    assert "things" in str(body["output_config"]) and "maxItems" not in server.sent


@pytest.mark.parametrize(
    ("dialect", "reply", "ending"),
    [
        (OpenAI, chat('{"thi', "length"), "cut-off"),
        (OpenAI, chat(None, "length"), "cut-off"),
        (OpenAI, chat("", "content_filter"), "refused"),
        (OpenAI, chat(None, refusal="I cannot."), "refused"),
        (Anthropic, message("{", "max_tokens"), "cut-off"),
        (Anthropic, message("{", "model_context_window_exceeded"), "cut-off"),
        (Anthropic, message("{", "pause_turn"), "cut-off"),
        (Anthropic, message("", "refusal"), "refused"),
        (Anthropic, message("{}", "schema_enforcement_failed"), "refused"),
    ],
)
def test_an_unfinished_answer_is_told_from_a_whole_one(server, dialect, reply, ending):
    said = ask(server, reply, dialect=dialect)
    assert (said.ending, said.output_tokens) == (ending, 50)


def test_thinking_that_shows_only_in_the_total_is_counted(server):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 95}
    assert ask(server, chat("Yes.", usage=usage)).output_tokens == 85


def test_a_rate_limit_is_waited_out_for_as_long_as_the_provider_says(server, pauses):
    limits = [
        error(429, {"retry-after": 7}, type="rate_limit_error"),
        error(429, {"retry-after-ms": 250, "retry-after": 1}),
        error(503, {"retry-after": formatdate(time.time() + 50, usegmt=True)}),
    ]
    assert ask(server, *limits, chat("Yes.")).text == "Yes."
    assert pauses[:2] == [7, 0.25] and 10 < pauses[2] <= 50


def test_a_wait_that_gemini_gives_in_its_error_is_kept_to(server, pauses):
    details = ["odd", {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37.5s"}]
    limited = [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}}]
    assert ask(server, (429, limited, {}), chat("Yes.")).text == "Yes."
    assert pauses == [37.5]


@pytest.mark.parametrize("status", [408, 409, 429, 500, 502, 529])
def test_a_passing_fault_is_tried_again_with_longer_pauses_and_then_given_up(server, pauses, status):
    server.otherwise = error(status, {"retry-after": "soon"})
    assert f"answered {status}" in str(fault(server))
    assert len(server.calls) == 4 and pauses == sorted(pauses) and pauses[0] <= faults.FIRST_PAUSE_SECONDS


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(429, code="insufficient_quota"), "out of credit"),
        (
            error(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "credit",
        ),
        (error(402, type="billing_error"), "out of credit"),
        (error(400, message="Your credit balance is too low to access the API."), "out of credit"),
        (error(400, message="You have reached your specified workspace API usage limits."), "out of credit"),
        (error(429, {"retry-after": 3600}), "rate limit"),
        (error(429, details=[{"retryDelay": "78413s"}]), "rate limit"),
        (error(500, {"x-should-retry": "false"}), "answered 500"),
        (error(401, message=f"Incorrect key {KEY}", code="invalid_api_key"), "KEEPGATE_LLM_API_KEY"),
        (error(404, type="not_found_error"), "KEEPGATE_LLM_MODEL"),
        (error(413, type="request_too_large"), "KEEPGATE_LLM_CONTEXT_TOKENS"),
        (error(400, message=PROMPT.user, code="context_length_exceeded"), "(context_length_exceeded)"),
        ((400, [{"error": {"code": 400, "status": "INVALID_ARGUMENT"}}], {}), "(INVALID_ARGUMENT)"),
        ((404, {"error": "model not found"}, {}), "KEEPGATE_LLM_MODEL"),
        ((307, b"", {"location": "/elsewhere"}), "Redirects are not followed"),
        ((200, b"<html>Sign in</html>", {}), "KEEPGATE_LLM_PROVIDER"),
        ((200, {"choices": []}, {}), "KEEPGATE_LLM_PROVIDER"),
        ((200, b"{", {"content-length": 50}), "broke off"),
        ((200, b" " * (3 << 20), {}), "over 2 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_no_retry_mends_is_tried_once_and_named_without_the_providers_own_words(server, reply, words):
    said = str(fault(server, reply))
    assert words in said and KEY not in said and PROMPT.user not in said
    assert len(server.calls) == 1


def test_a_request_takes_the_form_that_the_provider_asks_for(server):
    newer = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    ask(server, error(400, message=newer), error(400, message="Unknown response_format"), chat("Yes."))
    assert server.calls[-1][2].keys() == {"model", "messages", "max_completion_tokens"}
    assert server.calls[-1][2]["max_completion_tokens"] == 100

    ask(server, error(400, message="output_config: not supported"), message("Yes."), dialect=Anthropic)
    assert "output_config" not in server.calls[-1][2]


def test_a_slow_answer_is_not_asked_for_twice_since_it_may_be_billed(server):
    slow = fault(server, lambda _: time.sleep(1.5) or chat("Late."), seconds=0.5)
    assert slow.maybe_billed and "KEEPGATE_LLM_TIMEOUT_SECONDS" in str(slow) and len(server.calls) <= 1


def test_a_provider_that_is_down_costs_nothing(server, pauses):
    with serving_a_model() as stopped:
        url = stopped.url
    down = fault(server, url=url)
    assert not down.maybe_billed and "cannot be reached" in str(down) and len(pauses) == 3


def test_the_log_of_an_exchange_has_no_key_even_where_the_provider_repeats_it(server):
    lines = []
    ask(server, error(500, message=f"Key {KEY} failed"), chat("Yes."), log=lines.append)
    assert [line.split("\n")[0] for line in lines[1::2]] == ["< 500", "< 200"]
    assert PROMPT.user in lines[0] and KEY not in "".join(lines)


def test_settings_choose_a_provider_and_never_one_that_nobody_named():
    def chosen(**settings):
        return configured(Settings(**{f"llm_{name}": value for name, value in settings.items()}))

    assert chosen() is None
    assert chosen(provider="Anthropic", model="m").dialect == Anthropic()
    assert chosen(provider="ollama", model="m").context_tokens == 4096
    for url in ("http://llm:8080", "http://llm:8080/v1/", "http://llm:8080/v1/chat/completions"):
        assert chosen(url=url, model="m").url == "http://llm:8080/v1"
    with pytest.raises(Misconfigured, match="KEEPGATE_LLM_URL"):
        chosen(model="m")
    with pytest.raises(Misconfigured, match="KEEPGATE_LLM_MODEL"):
        chosen(provider="openai")
    with pytest.raises(ValueError, match="no key or password"):
        chosen(url="https://me:secret@llm/v1", model="m")
