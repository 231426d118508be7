"""Play through tool calls, as TRL has it. The adapter and the demonstrations for it must agree on all of this."""

import json
from typing import Any

from msgspec import structs

from visgym_jax.chat.protocol import Protocol
from visgym_jax.core.env import Env

_INSTRUCTIONS = "$instructions Here, take each action by calling the tool of its name."


def with_tools(protocol: Protocol) -> Protocol:
    """Raises for a knob that has no meaning where the model calls tools."""
    if protocol.history is not None:
        raise ValueError("With tools, TRL keeps the conversation itself, so `history` cannot shorten it. Leave it out.")
    if protocol.reader != "tolerant":
        raise ValueError("With tools, TRL reads the calls itself, so there is no `reader` to choose. Leave it out.")
    reasoning = "Before each call, reason inside <think> and </think>."
    return structs.replace(
        protocol, templates={"instructions": _INSTRUCTIONS, "reasoning": reasoning} | protocol.templates
    )


def plain_tools(env: Env) -> list[dict[str, Any]]:
    """The actions as Transformers describes Python methods: in the order of their names, and with bounds in words."""
    tools = []
    for tool in sorted((each["function"] for each in env.text.tools()), key=lambda tool: tool["name"]):
        fields = {name: _in_words(schema) for name, schema in tool["parameters"]["properties"].items()}
        parameters = {"type": "object", "properties": fields} | ({"required": list(fields)} if fields else {})
        tools.append({"type": "function", "function": tool | {"parameters": parameters}})
    return tools


def _in_words(schema: dict[str, Any]) -> dict[str, Any]:
    each = schema.get("items", schema)
    bounds = f"From {each['minimum']} to {each['maximum']}." if {"minimum", "maximum"} <= each.keys() else "A number."
    return {
        "type": schema["type"],
        **({"items": {"type": each["type"]}} if "items" in schema else {}),
        "description": bounds,
    }


def call_text(name: str, arguments: dict[str, Any]) -> str:
    """A call as a reply that the tolerant reader understands."""
    return json.dumps({"name": name, "arguments": arguments})
