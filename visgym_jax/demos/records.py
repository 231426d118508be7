"""The rows that a demonstration becomes, before they are written in some format."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from visgym_jax.chat.tools import plain_tools
from visgym_jax.chat.turns import Message, Turn, as_text
from visgym_jax.chat.views import jpeg_of
from visgym_jax.demos.playing import Demonstration
from visgym_jax.demos.recipe import Recipe
from visgym_jax.text import literals, reasoning


class Record(NamedTuple):
    facts: dict[str, Any]
    messages: list[Message]  # With a placeholder for each of `pictures`.
    pictures: list[bytes]
    stats: dict[str, Any]  # How the episode ended.


def records(recipe: Recipe, demonstration: Demonstration) -> Iterator[Record]:
    """One for the episode or, where no request holds all that is taught, one for each turn."""
    seed, last, labels = demonstration
    (first, *later), env = last.trail(), last.env
    facts: dict[str, Any] = {"version": recipe.version, "task": env.id, "seed": seed}
    facts |= {"init_state": json.dumps(env.to_init_state(first.state)), "actions": [turn.action for turn in later]}
    stats = {"step": last.steps, "reward": last.reward, "terminated": last.terminated, "truncated": last.truncated}
    if recipe.tools:
        opening, pictures = _with_placeholders(first.messages, recipe)
        calls = [message for turn in later for message in _call_and_result(turn)]
        facts |= {"step": last.steps, "tools": json.dumps(plain_tools(env))}
        yield Record(facts, [*opening, *calls, {"role": "assistant", "content": "Done."}], pictures, stats)
        return
    for turn in later if labels or recipe.protocol.history else [last]:
        assert turn.previous is not None
        reply = {"role": "assistant", "content": labels[turn.steps - 1] if labels else turn.reply}
        yield Record(facts | {"step": turn.steps}, *_with_placeholders([*turn.previous.messages, reply], recipe), stats)


def _with_placeholders(messages: list[Message], recipe: Recipe) -> tuple[list[Message], list[bytes]]:
    written, pictures = [], []
    for message in messages:
        parts: list[Any] = [{"text": message["content"]}] if isinstance(message["content"], str) else message["content"]
        pictures += [jpeg_of(part["image_url"]["url"]) for part in parts if "image_url" in part]
        content = [{"type": "text", "text": part["text"]} if "text" in part else {"type": "image"} for part in parts]
        is_plain = recipe.is_text_only and recipe.format == "parquet"
        written.append({"role": message["role"], "content": as_text(content) if is_plain else content})
    return written, pictures


def _call_and_result(turn: Turn) -> list[Message]:
    """TRL fills in no placeholder in a tool's message, so that holds its picture itself, as a data URL."""
    spec, values = literals.read_move(turn.env.actions, turn.action)
    name = spec.name
    arguments = {"order": values} if spec.permutation else dict(zip((x.name for x in spec.args), values, strict=True))
    thought = reasoning.split(turn.reply or "")[0]
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    told = [x if "text" in x else {"type": "image", "image": x["image_url"]["url"]} for x in turn.told]
    return [
        {"role": "assistant", "content": thought and f"<think>{thought}</think>", "tool_calls": [call]},
        {"role": "tool", "name": name, "content": told if turn.view.is_picture else as_text(told)},
    ]
