"""TRL shows each turn after the first in a tool's message, so a model's chat template must keep a picture there."""

import json

import pytest

templates = pytest.importorskip("trl.chat_template_utils", reason="needs PyTorch, so `make example-trl` runs it")

from transformers.utils.chat_template_utils import get_json_schema, render_jinja_template  # noqa: E402

from visgym_jax.adapters.trl import environment_factory  # noqa: E402
from visgym_jax.chat.tools import plain_tools  # noqa: E402
from visgym_jax.registry import describe  # noqa: E402


@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_vl", "qwen3_5_think", "qwen3_5_nothink", "qwen3_6"])
def test_qwen_keeps_the_picture_of_a_tool_message(family):
    env, call = environment_factory("maze_2d/easy")(), {"name": "move", "arguments": {"direction": 0}}
    messages = [
        {"role": "user", "content": env.reset(seed=0)},
        {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": call}]},
        {"role": "tool", "name": "move", "content": env.move(direction=0)},
    ]
    (text,), _ = render_jinja_template([messages], chat_template=getattr(templates, f"{family}_chat_template"))
    assert text.count("<|image_pad|>") == 2 and "Step 2" in text.split("<|image_pad|>")[2]


@pytest.mark.parametrize("task_id", ["maze_2d/easy", "jigsaw/easy", "matchstick_rotation/easy"])
def test_demonstrations_list_the_tools_that_trl_would(task_id):
    env, tools = environment_factory(task_id)(), plain_tools(describe(task_id))
    schemas = [get_json_schema(getattr(env, tool["function"]["name"])) for tool in tools]
    assert json.dumps(schemas) == json.dumps(tools)
