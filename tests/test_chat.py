import asyncio
import base64
import io
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from helpers import assert_same, difference, make, photo_folder
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import visgym_jax as vg
from visgym_jax.chat.views import View
from visgym_jax.host import episodes

pytestmark = pytest.mark.xdist_group("maze_2d")
MAZE = "maze_2d/easy"


def after(count, **knobs):
    chat = vg.TextBatch(make(MAZE), **knobs)
    turn = chat.reset([0])[0]
    for number in range(count):
        turn = chat.step({0: f"reply {number}: {best(turn)}"})[0]
    return turn


def best(turn):
    return turn.env.text.format(turn.env.oracle(turn.state))


def kinds(message):
    return [part["type"] for part in message["content"]]


def picture(part):
    return Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))))


def test_turns_alternate_with_the_picture_first():
    turn = after(2)
    first, reply, second, _, third = turn.messages
    assert [message["role"] for message in turn.messages] == ["user", "assistant"] * 2 + ["user"]
    assert kinds(first) == kinds(third) == ["image_url", "text"] and reply["content"].startswith("reply 0: ")
    assert first["content"][1]["text"] == turn.env.text.prompt(turn.state) + "\nStep 1. Steps left after this one: 19."
    assert second["content"][1]["text"].endswith("carried out.\n\nStep 2. Steps left after this one: 18.")
    assert difference(picture(third["content"][0]), turn.env.render(turn.state)) < 3


@pytest.mark.parametrize("history", [1, 2, 4, None])
@pytest.mark.parametrize("view", ["picture", "ascii"])
def test_window_keeps_the_instructions_and_the_goal(history, view):
    turn = after(5, history=history, view=view, goal=True)
    first, *rest = turn.messages
    opening = "".join(part.get("text", "") for part in first["content"])
    assert len(rest) == 2 * ((history or 6) - 1) and f"Step {7 - (history or 6)}." in opening
    assert turn.opening.instructions in opening and "last action" not in opening and "Actions:" not in str(rest)
    if view == "ascii":
        assert kinds(first) == ["text"] * 3 and "'#' is wall" in opening
        assert turn.messages[-1]["content"][0]["text"].startswith(turn.env.text.ascii(turn.state) + "\n")
    else:
        assert difference(picture(first["content"][3]), turn.env.render_goal(turn.state)) < 3


def test_knobs_and_templates_change_the_words():
    assert after(1, feedback=False).content()[1]["text"] == "Step 2. Steps left after this one: 18."
    assert "<answer>" in after(1, reasoning=True, repeat_instructions=True).content()[1]["text"]
    templates = {"instructions": "{$task} $$$max_steps", "step": "$number/$remaining", "feedback": "[$outcome]"}
    first, _, second = after(1, templates=templates).messages
    assert (first["content"][1]["text"], second["content"][1]["text"]) == ("{maze_2d/easy} $20\n1/19", "[ok]\n\n2/18")


def test_a_system_message_leads_every_window_and_the_control_has_words_alone():
    system, *rest = after(3, system="Be $brief.", history=2, view="none").messages
    assert system == {"role": "system", "content": "Be $brief."} and len(rest) == 3
    assert [x["content"] for x in rest[::2]] == [x["content"][1:] for x in after(3, history=2).messages[::2]]


def test_a_task_has_templates_of_its_own_with_its_options():
    templates = {"instructions": "Any.", "step": "", "ok": "Fine", "feedback": "$feedback!"}
    templates |= {
        "maze_2d": {"instructions": "$maze_width wide.", "ok": "Moved"},
        MAZE: {"ok": "Went"},
        "jigsaw": {"step": "$num_rows"},
    }
    first, _, second = after(1, templates=templates).messages
    assert [x["content"][1]["text"].strip() for x in (first, second)] == ["9 wide.", "Went!"]


def test_more_conversations_than_one_call_takes_each_get_their_own_step():
    chat = vg.TextBatch(make(MAZE))
    turns = chat.reset(list(range(7)) * 40)
    stepped = chat.step({number: best(turns[number % 7]) for number in turns})
    assert_same([turn.state for turn in stepped.values()], [stepped[number % 7].state for number in turns])
    assert [stepped[number].distance for number in range(7)] == [turns[number].distance - 1 for number in range(7)]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"history": 0}, "history"),
        ({"reader": "lax"}, "reader"),
        ({"templates": {"stpe": ""}}, "Did you mean 'step'"),
        ({"templates": {"step": "$distance"}}, "distance"),
        ({"templates": {"step": "5$"}}, "dollar"),
        ({"templates": {"maze3d": {}}}, "Did you mean 'maze_3d'"),
        ({"templates": {"maze_3d": {"ok": "$num_rows"}}}, "num_rows"),
        ({"view": "none", "goal": True}, "no way to show the goal"),
        ({"view": "ascii"}, "no ASCII view"),
    ],
)
def test_bad_knob_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        vg.TextBatch("maze_3d/easy", **options)


def test_any_subset_takes_one_call_of_one_program(caplog, monkeypatch):
    chat, calls, step_rows = vg.TextBatch(make(MAZE)), [], episodes._step_rows
    monkeypatch.setattr(episodes, "_step_rows", lambda *args: calls.append(1) or step_rows(*args))
    expected = {number: turn.state for number, turn in chat.reset(range(64)).items()}
    chat.step({0: "('move', 0)"})
    expected[0] = chat.env.step(expected[0], chat.env.text.parse("('move', 0)"))[0]
    rng = np.random.default_rng(0)
    for size in (1, 16, 17, 64, 0):
        replies = {int(number): f"('move', {rng.integers(5)})" for number in rng.permutation(64)[:size]}
        with jax.log_compiles():
            caplog.clear(), calls.clear()
            assert list(chat.step(replies)) == list(replies) and len(calls) == bool(size) and not caplog.records
        for number, reply in replies.items():
            expected[number] = chat.env.step(expected[number], chat.env.text.parse(reply))[0]
    assert_same({number: turn.state for number, turn in chat.items()}, expected)


def test_each_picture_is_encoded_once(monkeypatch):
    encoded, encode = [], View._encode
    monkeypatch.setattr(View, "_encode", lambda view: encoded.append(encode(view)) or encoded[-1])
    chat = vg.TextBatch(make(MAZE))
    chat.reset([0, 0, 1])
    for direction in [0, 1, 2, 3] * 3:
        assert all(turn.messages for turn in chat.step(dict.fromkeys(chat, f"move({direction})")).values())
    assert len(encoded) == len(set(encoded)) > 2


def test_forks_part_ways_and_finished_ones_stand_still():
    chat = vg.TextBatch(make(MAZE))
    chat.reset([5])
    chat.step({0: "hello"})
    twin = chat.fork(0)
    for _ in range(int(chat[0].distance) + 1):
        chat.step({0: best(chat[0])})
    assert chat[0].reward == 1 and chat[0].messages[-1] == {"role": "assistant", "content": "('stop', 'stop')"}
    again = chat.step({0: "stop", twin: "stop"})
    assert (again[0].reward, again[0].outcome, again[twin].steps, chat[0].reward) == (0, "finished", 2, 1)


def test_bad_call_steps_nothing():
    chat = vg.TextBatch(make(MAZE))
    chat.reset([0, 1])
    for replies, message in [({0: "stop", 7: "stop"}, "no conversation 7"), ({0: "stop", 1: None}, "NoneType")]:
        with pytest.raises(ValueError, match=message):
            chat.step(replies)
    with pytest.raises(ValueError, match="seed"):
        chat.reset([-1])
    assert chat[0].steps == 0


def test_seeds_draw_from_the_whole_of_a_large_set_as_gymnasium_does(tmp_path):
    options = {"sample_dir": photo_folder(tmp_path, 12), "window": 2, "split": None}
    chat, gym = vg.TextBatch("jigsaw/easy", **options), gymnasium.make("jigsaw/easy", **options)
    assert len({int(turn.state.task.photo) for turn in chat.reset(range(40)).values()}) > 8
    gym.reset(seed=9)
    (number,) = chat.add(init_states=[gym.get_init_state()])
    turns = chat.step(dict.fromkeys([9, number], "swap(0, 0, 1, 1)"))
    assert turns[9].messages == turns[number].messages
    assert_same(np.asarray(turns[9].view.image()), gym.step("('swap', ((0, 0), (1, 1)))")[0])
    assert max(picture(turns[9].content()[0]).size) == 336


def test_pool_gathers_calls_and_keeps_their_order(monkeypatch):
    chat, sizes = vg.TextBatch(make(MAZE)), []
    chat.reset(range(8))
    monkeypatch.setattr(chat, "step", lambda replies, step=chat.step: sizes.append(len(replies)) or step(replies))

    async def main(pool):
        return await asyncio.gather(*(pool.step(number, "hello") for number in chat), pool.step(3, "stop"))

    *turns, last = asyncio.run(main(vg.Pool(chat)))
    assert sizes == [8, 1] and last.previous is turns[3] and last.terminated


def test_several_tasks_take_a_call_each_and_play_as_they_do_alone(monkeypatch):
    ids, calls, step_rows = [MAZE, "matchstick_rotation/easy"], [], episodes._step_rows
    chat = vg.TextBatch(ids, maze_width=7, picture_size=64)
    alone = [vg.TextBatch(MAZE, maze_width=7, picture_size=64), vg.TextBatch(ids[1], picture_size=64)]
    assert [turn.env.id for turn in chat.reset([0, 1, 3]).values()] == [ids[0], ids[1], ids[1]]
    turns = chat.reset([5, 5, 5, 5], tasks=ids * 2)
    replies = {number: best(turn) for number, turn in turns.items()}
    expected = [own.step({0: best(own.reset([5])[0])})[0].messages for own in alone]
    monkeypatch.setattr(episodes, "_step_rows", lambda *args: calls.append(1) or step_rows(*args))
    assert [turn.messages for turn in chat.step(replies).values()] == expected * 2 and len(calls) == 2
    assert chat[0].image.size == picture(chat[0].content()[0]).size and max(chat[0].image.size) == 64

    stored = turns[1].env.to_init_state(turns[1].state)
    assert chat.add(init_states=[stored], tasks=ids[1])[4].messages == turns[1].messages
    for call, message in [
        (lambda: chat.add(init_states=[stored]), "does not name its task"),
        (lambda: chat.reset([0, 1], tasks=ids[:1]), "1 tasks for 2 conversations"),
        (lambda: chat.reset([0], tasks="maze_2d/hard"), "Unknown task of this batch"),
        (lambda: chat.tools, "several tasks"),
        (lambda: vg.TextBatch([MAZE, MAZE]), "each only once"),
        (lambda: vg.TextBatch(ids, num_rows=2), "Unknown option"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert len(chat) == 5


def test_two_presets_with_equal_states_do_not_share_a_picture():
    chat = vg.TextBatch([make("matchstick_rotation/easy"), make("matchstick_rotation/hard", resolution=80)])
    stored = [turn.env.to_init_state(turn.state) for turn in chat.reset([0]).values()]
    first, second = chat.reset(init_states=stored * 2, tasks=chat.envs).values()
    assert_same(first.state, second.state)
    assert second.image.size == (80, 80) != first.image.size


@given(st.integers(0, 99), st.lists(st.sampled_from(["move(0)", "move(1)", "move(2)", "move(3)", "?", "stop"])))
def test_shaped_rewards_sum_to_the_share_of_the_way_that_was_covered(seed, replies):
    chat, plain = vg.TextBatch(make(MAZE), shaping=0.5), vg.TextBatch(make(MAZE))
    (first,), _ = chat.reset([seed]).values(), plain.reset([seed])
    turns = [(chat.step({0: reply})[0], plain.step({0: reply})[0]) for reply in replies]
    for shaped, unshaped in turns:
        assert shaped.distance == unshaped.distance == shaped.env.distance(shaped.state)
        assert shaped.reward == unshaped.reward == unshaped.shaped_reward
    covered = max(0, 1 - chat[0].distance / first.distance)
    assert sum(turn.shaped_reward - turn.reward for turn, _ in turns) == pytest.approx(0.5 * covered)


def test_an_episode_that_starts_solved_has_no_shaping():
    chat = vg.TextBatch(make(MAZE), shaping=1)
    chat.reset([0])
    for _ in range(int(chat[0].distance)):
        chat.step({0: best(chat[0])})
    chat.reset(init_states=[chat.env.to_init_state(chat[0].state)])
    assert {chat.step({0: f"move({way})"})[0].shaped_reward for way in range(4)} == {0}


def test_a_long_conversation_can_be_pickled():
    chat = vg.TextBatch(make(MAZE, max_steps=600), view="ascii")
    chat.reset([0])
    for _ in range(500):
        chat.step({0: "move(0)"})
    assert pickle.loads(pickle.dumps(chat))[0].messages == chat[0].messages
