"""TRL shows each turn after the first in a tool's message, so a model's chat template must keep a picture there."""

import asyncio

import pytest

templates = pytest.importorskip("trl.chat_template_utils", reason="needs PyTorch, so `make example-trl` runs it")

from transformers.utils.chat_template_utils import render_jinja_template  # noqa: E402

from visgym_jax.adapters.trl import environment_factory  # noqa: E402


@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_vl", "qwen3_5_think", "qwen3_5_nothink", "qwen3_6"])
def test_qwen_keeps_the_picture_of_a_tool_message(family):
    env, call = environment_factory("maze_2d/easy")(), {"name": "move", "arguments": {"direction": 0}}
    messages = [
        {"role": "user", "content": env.reset(seed=0)},
        {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": call}]},
        {"role": "tool", "name": "move", "content": asyncio.run(env.move(direction=0))},
    ]
    (text,), _ = render_jinja_template([messages], chat_template=getattr(templates, f"{family}_chat_template"))
    assert text.count("<|image_pad|>") == 2 and "Step 2" in text.split("<|image_pad|>")[2]
