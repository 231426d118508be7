"""What the servers of OpenAI, vLLM, SGLang, llama.cpp, OpenRouter, Gemini and Anthropic do, and how it is scored."""

import asyncio
import json
import shutil

import pytest
from helpers import ROOT, make, run
from hypothesis import given
from hypothesis import strategies as st
from scripted_server import completion, oracle, rehearsed, serving

from visgym_jax.evaluation import refusals
from visgym_jax.evaluation.server import NO_REPLY, NoReplyError, Reply, Server, TooLargeError
from visgym_jax.evaluation.truncation import require_whole_prompt

pytestmark = [pytest.mark.xdist_group("maze_2d"), pytest.mark.filterwarnings("ignore:Waiting to try|A reply held")]
MAZE, GO = "maze_2d/easy", [{"role": "user", "content": "Go."}]


def refusal(message, status=400, **fields):
    return status, {"error": {"message": message, **fields}}


PER_MINUTE = "Request too large on tokens per minute (TPM): Limit 8000, Requested 8592. Please reduce your message."
TOO_LARGE = {
    "OpenAI": ("context", refusal("Input tokens exceed the configured limit.", code="context_length_exceeded")),
    "OpenAI pictures": ("pictures", refusal("Exceeded maximum number of images (50) allowed in the request.")),
    "vLLM": ("context", refusal("This model's maximum context length is 4096 tokens. However, your prompt has 5000.")),
    "vLLM engine": ("context", refusal("The prompt (length 5000) is longer than the maximum model length of 4096.")),
    "vLLM pictures": ("pictures", refusal("At most 4 image(s) may be provided in one prompt.")),
    "SGLang": ("context", (400, {"object": "error", "message": "The input is longer than the model's context length"})),
    "SGLang expanded": ("context", refusal("Multimodal prompt is too long after expanding multimodal tokens.")),
    "SGLang pictures": ("pictures", refusal("Image count 6 exceeds limit 4 per request.")),
    "llama.cpp": ("context", refusal("request (600 tokens) exceeds the available context size (512 tokens)")),
    "OpenRouter": ("context", refusal("This endpoint's maximum context length is 8192 tokens.", 200, code=400)),
    "OpenRouter provider": ("pictures", refusal("Provider error", 200, code=502, metadata={"raw": "Too many images"})),
    "Gemini": ("context", (400, [refusal("The input token count (9) exceeds the maximum number of tokens")[1]])),
    "Gemini bytes": ("bytes", (400, [refusal("Request payload size exceeds the limit: 20971520 bytes.")[1]])),
    "Anthropic": ("context", refusal("prompt is too long: 213462 tokens > 200000 maximum")),
    "Anthropic pictures": ("pictures", refusal("Too much media: 0 document pages + 107 images > 100")),
    "Anthropic finish": ("context", completion("", "model_context_window_exceeded")),
    "a proxy": ("bytes", (413, b"<html>413</html>")),
    "a gateway": ("pictures", refusal("too many images in the message, max allowed is 16", 500)),
}


def ask(script, messages=GO, times=1, **parameters):
    """The last reply, and the requests."""
    requests = []

    async def talk(url):
        server = Server(url, "scripted", None, retries=2)
        try:
            return [await server.ask(messages, **parameters) for _ in range(times)][-1]
        finally:
            await server.close()

    with serving(lambda request: requests.append(request) or script(request)) as (_, url, *_):
        return asyncio.run(talk(url)), requests


def in_turn(*answers):
    waiting = list(answers)
    return lambda _: waiting.pop(0)


@pytest.mark.parametrize("server", TOO_LARGE)
def test_request_that_is_too_large_is_known_and_not_repeated(server):
    limit, answer = TOO_LARGE[server]
    with pytest.raises(TooLargeError) as raised:
        ask(in_turn(answer))
    assert raised.value.limit == limit


@pytest.mark.parametrize(
    "answer",
    [
        refusal("Request too large for this model on tokens per min", 429),
        refusal("This model does not support images."),
        refusal("Context size has been exceeded.", 500),  # llama.cpp, when other requests fill the cache.
        refusal(PER_MINUTE, 413, code="rate_limit_exceeded"),  # Groq.
        refusal("You may send at most 10 images per minute."),
    ],
)
def test_other_refusals_are_not_taken_for_that(answer):
    with pytest.raises(NoReplyError) as raised:
        ask(lambda _: answer)
    assert not isinstance(raised.value, TooLargeError)


@pytest.mark.parametrize(
    "trouble",
    [
        refusal("Rate limited", 200, code=429),
        (200, {"error": "Unexpected"}),
        (200, {"choices": [{"message": {"content": "Let me"}, "finish_reason": "error", "error": {"code": 502}}]}),
        (200, {"choices": None}),
        (200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}),
        completion("Let me", "content_filter: RECITATION"),
        completion("Let me", "abort"),
        refusal("Overloaded", 529),
        refusal("Rate limit reached. Try again in 2s.", 413),
        refusal("ThrottlingException: slow down."),
    ],
)
def test_passing_trouble_is_tried_again(trouble):
    assert ask(in_turn(trouble, "fine"))[0].text == "fine"


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (completion([{"type": "thinking", "thinking": [{"text": "no"}]}, {"type": "text", "text": "yes"}]), "yes"),
        (completion([{"type": "reasoning", "text": "no"}]), ""),
        (completion(None, reasoning_details=[{"type": "reasoning.encrypted"}]), ""),
        (completion(None, refusal="I will not."), "I will not."),
        (completion("", "refusal"), ""),
        ((200, {"choices": [{"finish_reason": "length"}]}), ""),
        ((200, {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}), ""),
        ((200, {"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}), ""),
        (refusal("Failed to call a function.", code="tool_use_failed"), ""),
        (refusal("Failed to parse tool call arguments as JSON", 500), ""),
        (refusal("json parser could not parse region as JSON. Content: '{'"), ""),
        (
            completion(None, tool_calls=[{"function": {"arguments": '{"direction": 1}', "name": "move"}}]),
            '<tool_call>{"name": "move", "arguments": {"direction": 1}}</tool_call>',
        ),
        (completion(None, tool_calls=[{"id": "1"}]), "<tool_call>null</tool_call>"),
    ],
)
def test_what_the_model_did_is_its_reply_however_poor(answer, text):
    assert ask(in_turn(answer))[0].text == text


@pytest.mark.parametrize(
    "answer",
    [
        (400, [refusal("API key not valid. Please pass a valid API key.", status="INVALID_ARGUMENT")[1]]),
        (400, {"code": "Client specified an invalid argument", "error": "Incorrect API key provided: xa***yz."}),
        refusal("Authentication Error, the API key has expired.", 500),
        refusal("Invalid API key", 200, code=401),
    ],
)
def test_bad_key_is_the_users_whatever_its_status(answer):
    with pytest.raises(ValueError, match=r"Check .* the key\. HTTP \d+: .*API key"):
        ask(in_turn(answer))


WRAPPERS = [
    lambda x: {"error": x},
    lambda x: {"message": x, "type": "invalid_request_error"},
    lambda x: {"detail": [{"msg": x, "loc": ["body"]}]},
    lambda x: {"errors": {"why": x}},
    lambda x: {"error": {"message": "Provider returned error", "metadata": {"raw": json.dumps(x)}}},
    lambda x: [x],
]


@given(st.lists(st.sampled_from(WRAPPERS), max_size=4))
def test_servers_words_are_found_however_they_are_wrapped(wrappers):
    body = words = 'No field is named "top_k" \u2014 see the manual.'
    for wrap in wrappers:
        body = wrap(body)
    assert words in refusals.words_of(json.dumps(body))


@given(
    st.sampled_from([400, 413, 422, 500]),
    st.sampled_from([json.dumps(body) for _, (_, body) in TOO_LARGE.values() if not isinstance(body, bytes)]),
    st.sampled_from(["Rate limit exceeded", "(TPD)", "6000 tokens/min", "Over your quota", "5 requests per hour"]),
)
def test_no_limit_on_the_rate_is_a_limit_on_the_size(status, body, rate):
    assert refusals.limit_met(status, f"{refusals.words_of(body)} {rate}") is None


def first_truncated(counts, providers="a"):
    replies = [Reply("", prompt_tokens=x, provider=providers[n % len(providers)]) for n, x in enumerate(counts)]
    for number, reply in enumerate(replies):
        try:
            require_whole_prompt(replies[:number], reply)
        except NoReplyError:
            return number


@given(st.integers(300, 1500), st.integers(100, 900), st.sampled_from([4096, 8192]))
def test_truncation_is_known_by_the_counts_of_tokens(first, turn, context):
    whole = list(range(first, 3 * context, turn))
    fitting = sum(count <= context for count in whole)
    assert first_truncated(whole) is None
    assert first_truncated([min(count, context) for count in whole]) in (fitting, fitting + 1)
    assert first_truncated([*whole[:fitting], turn]) == fitting
    assert first_truncated([count * (1 + number % 2) for number, count in enumerate(whole)], "ab") is None


@pytest.mark.parametrize(
    "counts", [[None] * 5, [2000] * 5, [1500, 400, 400, 410], [300, 400, 400, 400], [500, 900, 1300, None]]
)
def test_counts_that_are_absent_constant_or_without_the_cache_show_no_truncation(counts):
    assert first_truncated(counts) is None


def test_limit_on_the_reply_goes_in_the_field_that_the_server_takes():
    def script(request):
        return refusal("Use 'max_completion_tokens' in place of 'max_tokens'.") if "max_tokens" in request else "fine"

    assert [x.get("max_completion_tokens") for x in ask(script, times=2, max_tokens=9)[1]] == [None, 9, 9]
    assert [x["max_completion_tokens"] for x in ask(script, max_tokens=9, max_completion_tokens=5)[1]] == [5]


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 4096 tokens. However, you requested 8192 output tokens.",
        "max_tokens=8192 cannot be greater than max_model_len=4096.",
        "max_tokens is too large: 8192. This model supports at most 4096 completion tokens.",
    ],
)
def test_room_kept_for_the_reply_loses_no_episode(message):
    assert ask(lambda x: refusal(message) if "max_tokens" in x else "fine", max_tokens=8192)[0].text == "fine"


def test_empty_turn_is_not_sent_back():
    (request,) = ask(lambda _: "fine", [*GO, {"role": "assistant", "content": " "}, *GO])[1]
    assert request["messages"][1]["content"] == NO_REPLY


def row_of(folder):
    assert run("report", folder).exit_code == 0
    return json.loads((folder / "summary.json").read_text())["rows"][0]


@pytest.mark.slow
def test_small_context_does_not_raise_the_score(tmp_path):
    """The player wins the mazes whose goal is near, and dawdles in the others."""
    good = rehearsed(make(MAZE, split="test"), 12, lambda x: oracle(x) if x.env.distance(x.state) < 15 else "Hm.")

    def cramped(request):
        return TOO_LARGE["vLLM"][1] if len(request["messages"]) > 2 * 15 else good(request)

    rows = []
    for name, script in (("roomy", good), ("cramped", cramped)):
        with serving(script) as server:
            result = run("eval", MAZE, *server, "--episodes", 12, "--out", tmp_path / name)
        rows.append(row_of(tmp_path / name))
    assert result.exit_code == 0 and "--history" in result.stdout.splitlines()[-1]
    assert 0 < rows[0]["success"] == rows[1]["success"] < 1 and rows[1]["outgrew"] == 12 - rows[1]["won"]


def evaluate(script, out, *flags):
    with serving(script) as server:
        return run("eval", MAZE, *server, "--episodes", 2, "--retries", 0, "--out", out, *flags)


@pytest.mark.parametrize(
    ("turn", "answer", "words"),
    [
        (0, TOO_LARGE["vLLM pictures"][1], "At most 4 image(s)"),
        (0, (413, b"<html><h1>Entity &amp; more</h1></html>"), "HTTP 413: Entity & more"),
        (0, (400, [refusal("No field is named top_k.")[1]]), "No field is named top_k."),
        (2, refusal(PER_MINUTE, 413), PER_MINUTE),
    ],
)
def test_refusal_that_is_none_of_the_models_doing_loses_no_episode(turn, answer, words, tmp_path):
    result = evaluate(lambda x: answer if len(x["messages"]) > 2 * turn else "Hm.", tmp_path)
    assert result.exit_code == 1 and "No episode was scored" in result.stdout and words in result.stdout
    assert result.stderr.count(words) == 1  # A warning, which is given when it happens.
    row = row_of(tmp_path)
    assert (row["success"], row["outgrew"], row["errors"]) == (None, 0, 2)
    assert evaluate(lambda _: "stop", tmp_path).exit_code == 0


def test_condition_whose_first_request_is_too_large_bars_no_other(tmp_path):
    def script(request):
        return "stop" if "'#'" in str(request) else TOO_LARGE["a proxy"][1]

    flags = ["--episodes", 12, "--concurrency", 1, "--feedback", "on,off", "--view", "ascii,picture"]
    assert "Won 0 of 48 episodes" in (result := evaluate(script, tmp_path, *flags)).stdout
    assert "24 are not scored" in result.stdout and len(list(tmp_path.glob("*/*/seed*.json"))) == 48


def test_truncated_conversation_is_unscored_until_the_context_is_longer(tmp_path):
    def server(context):
        def script(request):
            status, body = completion("Hm." if (length := len(request["messages"])) < 13 else "stop")
            return status, body | {"usage": {"prompt_tokens": min(300 * length, context)}}

        return script

    result = evaluate(server(2048), tmp_path / "all")
    assert result.exit_code == 1 and "2 are not scored" in result.stdout and "longer context" in result.stderr
    assert evaluate(server(8192), tmp_path / "all").exit_code == 0
    assert evaluate(server(2048), tmp_path / "few", "--history", 3, "--option", "max_steps=20").exit_code == 0


@pytest.mark.parametrize(
    ("fields", "outgrew"),
    [
        ({"refusal": "Error code: 400"}, 1),
        ({"refusal": "Error code: 400", "exchanges": []}, 0),
        ({"refusal": f"Error code: 413 - {PER_MINUTE}"}, 0),
    ],
)
def test_loss_that_the_second_release_stored_stands_only_if_it_was_the_models(fields, outgrew, tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/evaluation", tmp_path / "run")
    path = folder / "maze_2d__easy/view=picture/seed0.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"outgrew": "bytes"} | fields))
    row = row_of(folder)
    assert (row["outgrew"], row["errors"]) == (outgrew, 1 - outgrew) and path.read_text() == text


def test_overflow_that_the_first_release_stored_as_an_error_is_lost(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/v1/evaluation", tmp_path / "run")
    path = folder / "maze_2d__easy/view=picture/seed0.json"
    episode = json.loads(path.read_text())
    for message, expected in (("maximum context length is 16384 tokens", (0, 1, 0)), ("bad gateway", (None, 0, 1))):
        path.write_text(json.dumps(episode | {"error": f"Error code: 400 - {{'error': '{message}'}}"}))
        row = row_of(folder)
        assert (row["success"], row["outgrew"], row["errors"]) == expected
