"""A model's reasoning is stored, shown to the judge, and never played."""

import json

import pytest
from helpers import run
from hypothesis import given
from hypothesis import strategies as st
from scripted_server import completion, serving

from visgym_jax.evaluation.completions import text_and_reasoning

pytestmark = pytest.mark.xdist_group("maze_2d")
THOUGHT = "('move', 0) meets a wall."
FIELDS = {
    "reasoning_content": THOUGHT,
    "reasoning": THOUGHT,
    "thinking": f"{THOUGHT}\n",
    "reasoning_details": [{"type": "reasoning.summary", "summary": THOUGHT}, {"type": "encrypted", "data": "AAAA"}],
    "thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": "AAAA"}],
    "provider_specific_fields": {"reasoning_text": THOUGHT, "thought_signature": "AAAA"},
    "content": [{"type": "thinking", "thinking": [{"text": THOUGHT}]}, {"type": "text", "text": "stop"}],
}


@given(st.lists(st.sampled_from(sorted(FIELDS)), min_size=1, unique=True))
def test_reasoning_is_found_once_under_any_names(names):
    assert text_and_reasoning({"content": "stop"} | {name: FIELDS[name] for name in names}) == ("stop", THOUGHT)


def test_encrypted_reasoning_differs_from_none():
    assert text_and_reasoning({"content": "stop", "reasoning_opaque": "AAAA"}) == ("stop", "")
    assert text_and_reasoning({"content": "stop", "reasoning_content": None, "stop_reason": 2}) == ("stop", None)


def evaluate(script, out):
    with serving(script) as server:
        return run("eval", "maze_2d/easy", *server, "--episodes", 1, "--retries", 0, "--out", out)


def report(judge, out):
    with serving(judge) as (_, url, _, model):
        return run("report", out, "--judge-base-url", url, "--judge-model", model)


def test_reasoning_outlasts_an_interruption_and_reaches_the_judge_and_the_page(tmp_path):
    requests, first = [], completion("Hm.", reasoning_content=THOUGHT)
    evaluate(lambda x: first if len(x["messages"]) == 1 else (503, {}), tmp_path)
    result = evaluate(lambda x: requests.append(x) or "<|think|>No way out.<|end|>stop", tmp_path)
    assert result.exit_code == 0 and "reasoning" not in result.stderr and THOUGHT not in str(requests)
    exchanges = json.loads(next(tmp_path.glob("*/*/seed0.json")).read_text())["exchanges"]
    assert [(x["reasoning"], x["action"]) for x in exchanges] == [(THOUGHT, None), (None, "('stop', 'stop')")]

    result = report(lambda x: requests.append(x) or "No idea.", tmp_path)
    assert result.exit_code == 1 and "No idea." in result.stderr
    shown = requests[-1]["messages"][0]["content"][-1]["text"]
    assert f'"reasoning": "{THOUGHT}", "reply": "Hm."' in shown and '"reasoning": "No way out."' in shown
    assert "meets a wall" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (completion(None, reasoning_content="stop"), "reasoning parser"),
        (completion("<|content_thinking|>stop"), "reasoning parser"),
        (completion("<think>Let me", "length"), "--max-tokens"),
    ],
)
def test_reasoning_alone_is_told_at_the_first_such_reply(answer, advice, tmp_path):
    result = evaluate(lambda x: answer if len(x["messages"]) == 1 else "stop", tmp_path)
    assert advice in result.stderr and "1 of 2 replies held reasoning alone" in result.stdout
