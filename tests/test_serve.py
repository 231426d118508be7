import asyncio
import contextlib
import gc
import json
import socket
import threading
import time

import httpx
import pytest
from helpers import make, run
from openenv.cli._validation import validate_running_environment
from openenv.core import GenericEnvClient
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import visgym_jax as vg
from visgym_jax.adapters import openenv
from visgym_jax.adapters.seat import Seat
from visgym_jax.chat.referee import Referee
from visgym_jax.host.rows import Row

pytestmark = pytest.mark.xdist_group("maze_2d")
TASKS = ["maze_2d/easy", "matchstick_rotation/easy"]


@contextlib.contextmanager
def serving(max_episodes=8, lost_after=120, allow=(), **options):
    """Yields the address, and a function that counts the episodes that the server holds."""
    allowed = openenv.Allowed(Referee(TASKS, **options), dict(allow))
    server = openenv.server(allowed, max_episodes, lost_after)

    def held():
        return sum(type(x) is Seat and x.referee is allowed.referee and x._turn is not None for x in gc.get_objects())

    with openenv.listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", held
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


def test_openenvs_clients_are_told_what_a_chat_tells():
    own = vg.TextBatch(TASKS, shaping=0.5)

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

    with serving(shaping=0.5) as (address, held):
        results = asyncio.run(main(address))
        assert eventually(lambda: not held())
    assert all(last["success"] for last, _ in results)
    fields = {"task", "content", "tools", "system", "outcome", "terminated", "truncated", "success", "metadata"}
    assert all(last.keys() == fields and state.keys() == {"episode_id", "step_count"} for last, state in results)


def test_a_client_chooses_only_a_seed_and_one_of_the_tasks():
    with serving() as (address, held), connect(f"ws://{address}/ws") as client:
        assert "Call reset first" in ask(client, "step", reply="stop")["message"]
        assert ask(client, "reset", task=TASKS[1])["observation"]["task"] == TASKS[1]
        for data, message in [
            ({"sample_dir": "photos"}, "Put it in the row's `options`"),
            ({"options": {"sample_dir": "photos"}}, "does not allow sample_dir"),
            ({"split": "test"}, "does not allow split"),
            ({"difficulty": 0}, "--allow difficulty"),
            ({"init_state": {}}, "--allow init_state"),
            ({"task": "jigsaw/easy"}, "Unknown task of this batch"),
            ({"seed": -1}, "at least 0"),
            ({"seed": "1"}, "got `str`"),
        ]:
            assert message in ask(client, "reset", **data)["message"]
        assert ask(client, "step", reply=3)["code"] == "VALIDATION_ERROR"
        assert ask(client, "step", reply="stop")["done"] and held() == 1  # The episode has outlived the refusals.
        assert httpx.get(f"http://{address}/health").status_code == 200
        assert {httpx.post(f"http://{address}/{route}", json={}).status_code for route in ("reset", "step")} == {404}
        assert validate_running_environment(f"http://{address}")["passed"]


def test_one_server_holds_what_its_operator_allows():
    allow, own = {"split": ["test"], "difficulty": [], "init_state": [], "max_steps": [19]}, vg.TextBatch(TASKS)
    first = own.reset([2])[0]
    rows = [{"split": "train"}, {"split": "test"}, {"difficulty": 0}, {"options": {"max_steps": 19}}]
    rows += [{"task": TASKS[0], "init_state": first.env.to_init_state(first.state)}]
    with serving(allow=allow, system="Hello.") as (address, _), connect(f"ws://{address}/ws") as client:
        for row in rows:
            told = ask(client, "reset", seed=0, **row)["observation"]
            assert (told["content"], told["system"]) == (own.reset(rows=[row | {"seed": 0}])[0].told, "Hello.")
        assert "It has [20, 19]" in ask(client, "reset", options={"max_steps": 18})["message"]
    photos = Referee([make("jigsaw/easy")])
    with pytest.raises(ValueError, match="Unknown choice to allow 'sample_dir'"):
        openenv.Allowed(photos, {"sample_dir": ["photos"]})
    with pytest.raises(ValueError, match="can name a file"):
        openenv.Allowed(photos, {"init_state": []}).require(Row(init_state={"image_name": "a.png"}))


@pytest.mark.slow
def test_episodes_and_messages_are_bounded_and_a_lost_clients_place_is_freed():
    with serving(max_episodes=1, lost_after=4) as (address, held):
        with connect(f"ws://{address}/ws") as first:
            ask(first, "reset", seed=0)
            with connect(f"ws://{address}/ws") as second:
                assert json.loads(second.recv(60))["data"]["code"] == "CAPACITY_REACHED"
            with pytest.raises(ConnectionClosed):
                ask(first, "step", reply="x" * openenv.MAX_MESSAGE_BYTES)
        assert eventually(lambda: not held())

        with connect(f"ws://{address}/ws", close_timeout=0) as frozen:  # As if its machine had lost power.
            ask(frozen, "reset", seed=0)
            frozen.protocol.send_frame = lambda frame: None
            assert held() == 1 and eventually(lambda: not held())


def test_the_command_listens_on_loopback_and_names_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", TASKS[0], "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and "Cannot listen on 127.0.0.1" in result.stderr
