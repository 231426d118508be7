import ast
import json
import time
import timeit

import jax
import pytest
from helpers import ROOT, TASKS
from hypothesis import given
from hypothesis import strategies as st

import visgym_jax as vg
from visgym_jax.registry import describe
from visgym_jax.text import fragments, literals, reasoning

ROWS = [json.loads(line) for line in (ROOT / "tests/conformance/replies.jsonl").read_text().splitlines()]


def value(text):
    return text and ast.literal_eval(text)


@pytest.mark.parametrize("reader, column", [("tolerant", "action"), ("strict", "reference_action")])
def test_recorded_replies(reader, column):
    found = [value(vg.read_action(row["task"], row["reply"], reader)) for row in ROWS]
    assert len(ROWS) == 52 and found == [value(row[column]) for row in ROWS]


@pytest.mark.parametrize(
    "task, reply, action",
    [
        ("maze_2d", "I'd try ('move', 2).</think>It's clear: ('move', 0), isn't it?", ("move", 0)),
        ("maze_2d", "<answer>('move', 1)</answer> or perhaps ('move', 2)", ("move", 1)),
        ("maze_2d", "<answer>I cannot tell.</answer> ('move', 2)", None),
        ("maze_2d", "('move', 1) takes me to the ('red', 'square').", ("move", 1)),
        ("maze_2d", "Before, ('move', 1) failed. Now: ('move', ", None),
        ("maze_2d", "('move', 1) is my move (up, since the way is open", ("move", 1)),
        ("maze_2d", "I am there.\n**Action:** STOP.", ("stop", "stop")),
        ("maze_2d", "I will not stop (yet). I move (I think) soon.", None),
        ("maze_2d", "\\boxed{('move', 2.0)}", ("move", 2)),
        ("maze_2d", "Actions:\n- move\n- stop\nI choose ('move', 1).\nStop.", ("move", 1)),
        ("maze_2d", "Options:\n- ('move', 0)\n- ('move', 2)\nI choose ('move', 1).", ("move", 1)),
        ("maze_2d", "\\('move', 1\\), that is \\(move, up\\)", ("move", 1)),
        ("maze_2d", "It goes in <answer></answer> tags.\n('move', 1)", ("move", 1)),
        ("maze_2d", '{"action": "move", "direction": 1, "step": 3}', ("move", 1)),
        ("maze_2d", '{"action": "stop", "confidence": 0.9}', ("stop", "stop")),
        ("jigsaw", '{"action": "swap", "first": "(0,1)", "second": "(1,0)"}', ("swap", ((0, 1), (1, 0)))),
        ("maze_2d", "('move', 1.5)", ("move", 1.5)),
        ("maze_2d", "('move', True)", ("move", True)),
        ("maze_2d", "('move', 1, 2)", ("move", (1, 2))),
        ("maze_2d", '{"action": "(\\"move\\", 3)", "why": "not (\'move\', 1)"}', ("move", 3)),
        ("maze_2d", '{"thought": "go", "action": "move", "direction": "1"}', ("move", 1)),
        ("maze_2d", '{"action": "move", "direction": "left"}', ("move", "left")),
        ("maze_2d", '{"tool_calls": [{"function": {"name": "stop", "arguments": "{}"}}]}', ("stop", "stop")),
        ("maze_2d", "('move', __import__('os').getpid())", None),
        ("maze_2d", "('move', 0x" + "f" * 5000 + ")", None),
        ("sliding_block", '{"action": "move", "direction": 2, "block_id": 9}', ("move", (9, 2))),
        ("counting", "mark(y=0.25, x=.5)", ("mark", (0.5, 0.25))),
        ("jigsaw", "reorder(order=[8, 7, 6, 5, 4, 3, 2, 1, 0])", ("reorder", [8, 7, 6, 5, 4, 3, 2, 1, 0])),
    ],
)
def test_rules_hold_beyond_the_recorded_replies(task, reply, action):
    assert value(vg.read_action(task, reply)) == action


@pytest.mark.parametrize("name", TASKS)
def test_every_action_is_read_in_every_form(name):
    env = describe(f"{name}/hard")
    for spec, tool in zip(env.actions, env.text.tools(), strict=True):
        numbers = [arg.kind(min(arg.sampled[0] + place, arg.high)) for place, arg in enumerate(spec.args)]
        names = tool["function"]["parameters"]["required"]
        fields = dict(reversed(list(zip(names, [numbers] if spec.permutation else numbers, strict=True))))
        text = literals.write(spec, numbers)
        assert jax.numpy.isfinite(env.text.parse(text).args).all()
        for reply in [
            text,
            f"So it's {text.upper().replace(chr(39), chr(0x2019))}; that's all.",
            f"{spec.name}({', '.join(map(str, numbers))})",
            f"{spec.name}({', '.join(f'{key}={item}' for key, item in fields.items())})",
            json.dumps([spec.name, *map(str, numbers)]),
            json.dumps({"action": spec.name, **fields}, indent=2),
            json.dumps({"function": {"name": spec.name, "arguments": json.dumps(fields)}}),
        ]:
            assert vg.read_action(name, reply) == text, reply


BAR = "\uff5c"
CALLS = {  # Of move(block=2, direction=1), as each family's chat template writes it, but with the arguments reversed.
    "Qwen": '<tool_call>\n{"name": "move", "arguments": ARGS}\n</tool_call><|im_end|>',
    "Qwen XML": "<tool_call>\n<function=move>\n<parameter=direction>\n1\n</parameter>\n<parameter=block>\n2\n"
    "</parameter>\n</function>\n</tool_call>",
    "GLM": "<tool_call>move\n<arg_key>direction</arg_key>\n<arg_value>1</arg_value><arg_key>block</arg_key>"
    "<arg_value>2</arg_value></tool_call>",
    "Mistral": "[TOOL_CALLS]move[ARGS]ARGS</s>".replace("[ARGS]", "[@]"),
    "Mistral list": '[TOOL_CALLS][{"name": "move", "arguments": ARGS}]',
    "Llama": '<|python_tag|>{"name": "move", "parameters": ARGS}<|eom_id|>',
    "Llama tag": "<function=move>ARGS</function>",
    "Llama 4": "<|python_start|>[move(direction=1, block=2)]<|python_end|>",
    "DeepSeek 3": f"<{BAR}tool▁call▁begin{BAR}>function<{BAR}tool▁sep{BAR}>move\n```json\nARGS\n```",
    "DeepSeek 3.1": f"<{BAR}tool▁call▁begin{BAR}>move<{BAR}tool▁sep{BAR}>ARGS<{BAR}tool▁call▁end{BAR}>",
    "DeepSeek 4": f'<{BAR}DSML{BAR} invoke name="move">\n<{BAR}DSML{BAR} parameter name="direction" string="false">1'
    f'</{BAR}DSML{BAR} parameter>\n<{BAR}DSML{BAR} parameter name="block" string="false">2</{BAR}DSML{BAR} parameter>'
    f"\n</{BAR}DSML{BAR} invoke>",
    "Kimi K2": "<|tool_call_begin|>functions.move:0<|tool_call_argument_begin|>ARGS<|tool_call_end|>",
    "Kimi K3": '<|open|>call tool="move" index="1"<|sep|><|open|>argument key="direction" type="number"<|sep|>1'
    '<|close|>argument<|sep|><|open|>argument key="block" type="number"<|sep|>2<|close|>argument<|sep|><|close|>call',
    "gpt-oss": " to=functions.move<|channel|>commentary json<|message|>ARGS<|call|>",
    "gpt-oss constrained": "<|channel|>commentary to=functions.move <|constrain|>json<|message|>ARGS<|call|>",
    "Gemma": "<|tool_call>call:move{direction:1,block:2}<tool_call|>",
    "FunctionGemma": "<start_function_call>call:move{direction:<escape>1<escape>,block:2}<end_function_call>",
    "Muse": ' to=move<|message|><atem:function_calls>\n<atem:invoke name="move">\n<atem:parameter name="direction">1'
    '</atem:parameter>\n<atem:parameter name="block">2</atem:parameter>\n</atem:invoke>\n</atem:function_calls><|eot|>',
    "Inkling": '<|message_model|>move<|content_invoke_tool_json|>{"name":"move","args":ARGS}<|end_message|>',
    "MiniMax M3": '@<invoke name="move">@<direction>1@</direction>@<block>2@</block>@</invoke>[e~['.replace(
        "@", "]<]minimax[>["
    ),
    "MiniCPM": '<function name="move"><param name="direction"><![CDATA[1]]></param><param name="block">2</param>'
    "</function>",
    "Hunyuan": "<tool_call:6124c78e>move<tool_sep:6124c78e><arg_key:6124c78e>direction</arg_key:6124c78e>"
    "<arg_value:6124c78e>1</arg_value:6124c78e><arg_key:6124c78e>block</arg_key:6124c78e><arg_value:6124c78e>2"
    "</arg_value:6124c78e></tool_call:6124c78e>",
    "K2 Horizon": "<ifm|tool_call>move\n<ifm|arg_key>direction</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type>"
    "<ifm|arg_value>1</ifm|arg_value><ifm|arg_key>block</ifm|arg_key><ifm|arg_value>2</ifm|arg_value></ifm|tool_call>",
    "Step": f'<{BAR}tool_call_begin{BAR}>function<{BAR}tool_sep{BAR}><steptml:invoke name="move"><steptml:parameter '
    'name="direction">1</steptml:parameter><steptml:parameter name="block">2</steptml:parameter></steptml:invoke>',
    "Solar": "<|tool_call:begin|>a1b2c3d4e5<|tool_call:name|>move<|tool_call:args|>ARGS<|tool_call:end|>",
    "Solar 2": "<|tool_call:start|>move\n<|tool_arg:start|>direction<|tool_arg:value|>1<|tool_arg:end|>\n"
    "<|tool_arg:start|>block<|tool_arg:value|>2<|tool_arg:end|>\n<|tool_call:end|>",
    "PLaMo": "<|plamo:begin_tool_name:plamo|>move<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|>"
    "<|plamo:constrain|>json<|plamo:msg|>ARGS<|plamo:end_tool_arguments:plamo|>",
    "Apertus": '<|tools_prefix|>[{"move": ARGS}]<|tools_suffix|>',
    "Command": '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "move", "parameters": ARGS}]<|END_ACTION|>',
    "Ergo": '<ctrl3>{"name":"move","arguments":ARGS}<ctrl4>',
    "Functionary": ">>>move\nARGS",
    "ReAct": "Action: move\nAction Input: ARGS",
    # No model is known to write these.
    "attributes": '<move direction="1" block="2"/>',
    "elements": "<use_tool><name>move</name><args><direction>1</direction><block>2</block></args></use_tool>",
    "element of its own": "<move>\n<direction>1</direction>\n<block>2</block>\n</move>",
    "empty elements": "<x:call tool='move'><x:arg key='direction' value='1'/><x:arg key='block' value='2'/></x:call>",
    "lines": "<|call|>tools.move\ndirection: 1\nblock: 2\n<|/call|>",
    "with a remark": "<function=move><parameter=direction>1</parameter><parameter=reasoning>It is free.</parameter>"
    "<parameter=block>2</parameter></function>",
    "namespace": '{"recipient_name": "functions.move", "parameters": ARGS}',
}
THOUGHTS = [
    ("<think>", "</think>"),
    ("◁think▷", "◁/think▷"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<thought>", "</thought>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    (" to=self", "assistant to=user"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("<|think:start|>", "<|think:end|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|im_start|>think\n", "<|im_start|>answer\n"),
    ("<seed:think>", "</seed:think>"),
    ("<ifm|think_faster>", "</ifm|think_faster>"),
    ("<think:6124c78e>", "</think:6124c78e>"),
    ('<Reasoning effort="high">', "</Reasoning>"),
    ("<|startofthought|>", "<|endofthought|>"),
    ("[|thought|]", "[|endofthought|]"),
    ("[start_thinking]", "[end_thinking]"),
    ("⟨think⟩", "⟨/think⟩"),
]
MOVE = "('move', (2, 1))"


@pytest.mark.parametrize("family", CALLS)
def test_each_familys_tool_call_is_read_unless_it_was_cut_off(family):
    call = CALLS[family].replace("ARGS", '{"direction": 1, "block": 2}').replace("[@]", "[ARGS]")
    assert vg.read_action("sliding_block", f"Not ('stop', 'stop') yet.\n{call}") == MOVE
    assert vg.read_action("sliding_block", call[: call.rindex("block")]) is None


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("<tool_call>stop</tool_call>", "('stop', 'stop')"),
        ("<function=stop>\n</function>", "('stop', 'stop')"),
        ("<|tool_call>call:stop{}<tool_call|>", "('stop', 'stop')"),
        ('<a:invoke name="stop">\n</a:invoke><|eot|>', "('stop', 'stop')"),
        ("<tool_call><name>stop</name><arguments></arguments></tool_call>", "('stop', 'stop')"),
        ('<|open|>call tool="stop" index="1"<|sep|><|close|>call<|sep|>', "('stop', 'stop')"),
        ("<stop/>", "('stop', 'stop')"),
        ("[STOP]", "('stop', 'stop')"),
        ("<function=jump><parameter=far>1</parameter></function>", "('jump', '1')"),
        ("<stop></stop>", "('stop', 'stop')"),
        ('<function=jump>{"far": 1}</function>', "('jump', 1)"),
        (
            '<invoke name="reorder"><order><item>1</item><item>0</item><item>2</item><item>3</item></order></invoke>',
            "('reorder', [1, 0, 2, 3])",
        ),
        ("stop<end_of_turn>", "('stop', 'stop')"),
        ("<|tool_call>call:reorder{order:[1,0,2,3]}<tool_call|>", "('reorder', [1, 0, 2, 3])"),
        ("<function=reorder><parameter=order>[1, 0, 2, 3]</parameter></function>", "('reorder', [1, 0, 2, 3])"),
    ],
)
def test_calls_with_no_argument_or_with_a_list(reply, action):
    assert vg.read_action("jigsaw", reply) == action


@pytest.mark.parametrize(("opens", "closes"), THOUGHTS)
def test_each_familys_reasoning_is_dropped(opens, closes):
    thought = "Perhaps\n('stop', 'stop')\nNo."
    for start in (opens, ""):  # A chat template may have opened it.
        assert vg.read_action("sliding_block", f"{start}{thought}{closes}I take {MOVE} now.") == MOVE
    assert vg.read_action("sliding_block", opens + thought) is None


@pytest.mark.parametrize(
    "form",
    [
        "<ctrl1>{}<ctrl2>{}",
        "{}<ctrl2>{}",
        "{}\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]",
        "Here is my thought process:\n{}\nHere is my response:\n{}",
        "{}\n<response>{}</response>",
        "<think>{}\n<answer>{}</answer>",
        "<reasoning>{}\n<action>{}</action>",
        "<|begin_of_thought|>So<|sep|>{}<|end_of_thought|>{}",
        "<|content_text|>{1}<|end_message|><|content_thinking|>{0}<|end_message|>",
    ],
)
def test_reasoning_is_told_from_the_answer_without_a_pair_of_marks(form):
    assert vg.read_action("sliding_block", form.format("Perhaps\n('stop', 'stop')\nNo.", f"I take {MOVE} now.")) == MOVE


@given(
    st.sampled_from(["think", "thinking", "thought", "reasoning", "analysis", "scratchpad", "reflection"]),
    st.sampled_from(["<@> </@>", "<|@|> <|/@|>", "<|@_start|> <|@_end|>", "<|begin_of_@|> <|end_of_@|>", "<|@> <@|>"]),
    st.sampled_from(["{}", "zq:{}", "zq_{}", "{}:zq"]),
    st.sampled_from([str.lower, str.upper]),
    st.sampled_from(sorted(CALLS)),
)
def test_marks_of_a_family_that_nobody_has_seen_are_understood(word, shape, namespace, case, family):
    opens, closes = case(shape.replace("@", namespace.format(word))).split()
    call = CALLS[family].replace("ARGS", '{"direction": 1, "block": 2}').replace("[@]", "[ARGS]")
    assert reasoning.split(f"{opens}Why.{closes}{call}") == ("Why.", call)
    assert vg.read_action("sliding_block", f"{opens}{call}\nNo.{closes}I cannot tell.") is None


@pytest.mark.parametrize(
    "reply",
    [
        f"I need no <thinking> tags here.\n{MOVE}",
        f"[Analysis]\nIt is free.\nAction: {MOVE}",
        f"[THINKING] It is free.\nAction: {MOVE}",
        f"【思考】It is free.\n{MOVE}",
        f"<no_think>{MOVE}",
        f"<think/>{MOVE}",
        f"I will not <b>stop</b> but play {MOVE} now.",
        f"As x<y, {MOVE} and then y>x.",
        f"{MOVE} it is.<|end_of_text|><|begin_of_text|>Once upon a time",
        f"<|content_text|>{MOVE}<|end_message|><|content_text|>Done.<|end_message|>",
        f'{MOVE} comes before I stop: {{"sure": "yes"}}',
        f"<action>move</action> is what I do: {MOVE}.",
        f"<p>Move</p><p>{MOVE}</p>",
        f"<tool>maze</tool><input>{MOVE}</input>",
        f"<tool>move</tool> I take {MOVE} now.",
        f"<think>Hm.</think>{MOVE}</think>",
    ],
)
def test_prose_that_looks_like_marks_hides_no_action(reply):
    assert vg.read_action("sliding_block", reply) == MOVE


@pytest.mark.parametrize(
    "reply",
    [
        f"So <|begin_of_box|>{MOVE}<|end_of_box|> it is, and next time\n('stop', 'stop')",
        "('move', <|begin_of_box|>(2, 1)<|end_of_box|>)",
        r"Thus $\boxed{\left(\text{'move'}, (2, 1)\right)}$." + "\nLater comes ('stop', 'stop').",
        "\uff08\u2018move\u2019\uff0c\uff08\uff12\uff0c1\uff09\uff09\u3002",
        "\u3010'move'\u30012\u30011\u3011",
    ],
)
def test_boxed_answers_and_full_width_characters(reply):
    assert vg.read_action("sliding_block", reply) == MOVE


PIECES = [
    "<function=move>",
    "[TOOL_CALLS]move",
    "call:move{",
    "<|begin_of_box|>",
    *("<tool_call>", "</tool_call>", "<arg_key>", "<block>", "<move>", "<|think|>", "<|end|>", "</think>", "<ctrl2>"),
    *"()[]{}'\",:=\\ \n-.",
    "move",
    "stop",
    '"action"',
    '"args"',
    "'name'",
    "1",
    "1e999",
    "<think>",
    "\0",
    "\ud800",
]


@given(st.lists(st.sampled_from([*PIECES, "('move', ", '{"action": ', "move("]), max_size=12).map("".join) | st.text())
def test_any_reply_gives_a_pair_or_nothing(reply):
    found = vg.read_action("sliding_block", reply + ")")
    assert found is None or literals.read_pair(found)
    found = vg.read_action("sliding_block", reply + ")", "strict")
    assert found is None or isinstance(value(found)[0], str)


@st.composite
def spliced(draw):
    """A recorded reply's task, and the reply with stretches of it replaced by pieces, or by stretches of others."""
    row = draw(st.sampled_from(ROWS))
    reply = row["reply"]
    for _ in range(draw(st.integers(1, 4))):
        at, other = draw(st.integers(0, len(reply))), draw(st.sampled_from(ROWS))["reply"]
        piece = draw(st.sampled_from(PIECES) | st.slices(len(other)).map(other.__getitem__) | st.text(max_size=2))
        reply = reply[:at] + piece + reply[at + draw(st.integers(0, 4)) :]
    return row["task"], reply


@given(spliced(), st.sampled_from(["tolerant", "strict"]))
def test_damaged_reply_gives_an_action_that_the_task_can_answer(case, reader):
    env, found = describe(f"{case[0]}/easy"), vg.read_action(*case, reader)
    if found is not None:
        assert isinstance(literals.read_literal(found)[0], str)
        assert env.text.parse(found).args.shape == (env.actions.width,)
        found.encode()  # It must fit in a transcript.


@pytest.mark.parametrize(
    "unit", ["(", "('move', ", "move(", '{"a":', '(a,\\"', "'(a,\"'", "<answer>", "stop ", "\\(x, y\\) ", '{"a\\']
)
@pytest.mark.parametrize("reader", ["tolerant", "strict"])
def test_work_is_linear_in_a_replys_length(unit, reader, monkeypatch):
    scanned, tokens = [0], fragments._TOKEN

    class Counting:
        def finditer(self, text, start, end):
            for token in tokens.finditer(text, start, end):
                scanned[0] += token.end() - start
                start = token.end()
                yield token

    monkeypatch.setattr(fragments, "_TOKEN", Counting())
    assert vg.read_action("maze_2d", unit * 10_000, reader) is None
    assert scanned[0] < 30 * 10_000 * len(unit)


@pytest.mark.parametrize(
    "unit",
    ["<a ", "<think>", "<|think|>x<|end|>", "<tool_call>move", "<move>x<b>", "<b>move<i>1", "move<|a|>", "move{"],
)
def test_time_is_linear_in_the_number_of_marks(unit):
    def seconds(length):
        reply = unit * (length // len(unit))
        return min(timeit.repeat(lambda: vg.read_action("maze_2d", reply), timer=time.process_time, number=1, repeat=2))

    assert seconds(40_000) < 30 * seconds(4_000) + 0.02


def test_megabyte_is_refused_unless_it_is_reasoning():
    assert vg.read_action("maze_2d", "x" * 10**6 + "('move', 1)") is None
    assert vg.read_action("maze_2d", "<think>" + "(" * 10**6 + "</think>('move', 1)") == "('move', 1)"
