import asyncio
import contextlib
import json
import socket
import threading
import time

import httpx
import pytest
from helpers import make, run
from openenv.core import GenericEnvClient
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import visgym_jax as vg
from visgym_jax.adapters import openenv

pytestmark = pytest.mark.xdist_group("maze_2d")
TASKS = ["maze_2d/easy", "matchstick_rotation/easy"]


@contextlib.contextmanager
def serving(max_episodes=8, lost_after=120, **options):
    chat = vg.TextBatch([make(task) for task in TASKS], **options)
    with openenv.listen("127.0.0.1", 0) as listener, openenv.server(chat, max_episodes, lost_after) as server:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", chat
        finally:
            server.should_exit = True
            thread.join()


def ask(client, kind, **data):
    client.send(json.dumps({"type": kind, "data": data}))
    return json.loads(client.recv(120))["data"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_openenvs_clients_are_told_what_a_chat_tells_and_are_stepped_together(monkeypatch):
    own, sizes = vg.TextBatch([make(task) for task in TASKS], shaping=0.5), []

    async def play(address, number, turn):
        async with GenericEnvClient(f"http://{address}", message_timeout_s=300) as client:
            result = await client.reset(seed=number)
            assert result.observation["content"] == turn.messages[0]["content"]
            assert result.observation["tools"] == turn.env.text.tools()
            for move in turn.env.solve(turn.state):
                result = await client.step({"reply": turn.env.text.format(move)})
                turn = own.step({number: turn.env.text.format(move)})[number]
                assert result.reward == turn.shaped_reward and result.done == turn.done
                assert turn.done or result.observation["content"] == turn.messages[-1]["content"]
            return result.observation, await client.state()

    async def main(address):
        return await asyncio.gather(*(play(address, *each) for each in own.reset(range(8)).items()))

    with serving(shaping=0.5) as (address, chat):
        step = chat.step
        monkeypatch.setattr(
            chat, "step", lambda replies: sizes.append(len(replies)) or time.sleep(0.05) or step(replies)
        )
        results = asyncio.run(main(address))
        assert eventually(lambda: not chat)
    assert all(last["success"] for last, _ in results) and max(sizes) > 1
    fields = {"task", "content", "tools", "outcome", "terminated", "truncated", "success", "metadata"}
    assert all(last.keys() == fields and state.keys() == {"episode_id", "step_count"} for last, state in results)


def test_a_client_chooses_only_a_seed_and_one_of_the_tasks():
    with serving() as (address, chat), connect(f"ws://{address}/ws") as client:
        assert "Call reset first" in ask(client, "step", reply="stop")["message"]
        assert ask(client, "reset", task=TASKS[1])["observation"]["task"] == TASKS[1]
        for data, message in [
            ({"sample_dir": "photos"}, "unknown field `sample_dir`"),
            ({"init_state": {}}, "unknown field `init_state`"),
            ({"task": "jigsaw/easy"}, "Unknown task of this batch"),
            ({"seed": -1}, ">= 0"),
            ({"seed": "1"}, "got `str`"),
        ]:
            assert message in ask(client, "reset", **data)["message"]
        assert ask(client, "step", reply=3)["code"] == "VALIDATION_ERROR"
        assert ask(client, "step", reply="stop")["done"] and len(chat) == 1  # The episode has outlived the refusals.
        assert httpx.get(f"http://{address}/health").status_code == 200
        assert {httpx.post(f"http://{address}/{route}", json={}).status_code for route in ("reset", "step", "mcp")} == {
            404
        }


def test_episodes_and_messages_are_bounded_and_a_lost_clients_place_is_freed():
    with serving(max_episodes=1, lost_after=4) as (address, chat):
        with connect(f"ws://{address}/ws") as first:
            ask(first, "reset", seed=0)
            with connect(f"ws://{address}/ws") as second:
                assert json.loads(second.recv(60))["data"]["code"] == "CAPACITY_REACHED"
            with pytest.raises(ConnectionClosed):
                ask(first, "step", reply="x" * openenv.MAX_MESSAGE_BYTES)
        assert eventually(lambda: not chat)

        with connect(f"ws://{address}/ws", close_timeout=0) as frozen:  # As if its machine had lost power.
            ask(frozen, "reset", seed=0)
            frozen.protocol.send_frame = lambda frame: None
            assert len(chat) == 1 and eventually(lambda: not chat)


def test_the_command_listens_on_loopback_and_names_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", TASKS[0], "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and "Cannot listen on 127.0.0.1" in result.stderr
