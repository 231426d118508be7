"""Demonstrations as Parquet for Hugging Face `datasets`, and in the reference's ShareGPT layout."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from visgym_jax.chat.turns import Message
from visgym_jax.chat.views import jpeg_of
from visgym_jax.demos.playing import Demonstration
from visgym_jax.demos.recipe import VERSION
from visgym_jax.files import replacing, write_json
from visgym_jax.validation import import_extra

Parts = Iterable[list[Demonstration]]


def _records(demonstrations: list[Demonstration]) -> Iterator[tuple[dict[str, Any], list[Message], list[bytes]]]:
    """Yields a record for each demonstration or, under a history limit, for each turn, since no request holds all."""
    for seed, last in demonstrations:
        (first, *later), env = last.trail(), last.env
        facts = {
            "version": VERSION,
            "task": env.id,
            "seed": seed,
            "init_state": json.dumps(env.to_init_state(first.state)),
        }
        facts["actions"] = [turn.action for turn in later]
        for turn in later if last.opening.protocol.history else [last]:
            asked = turn.previous.messages if turn.previous else []
            pictures = [
                jpeg_of(part["image_url"]["url"]) for x in asked[::2] for part in x["content"] if "image_url" in part
            ]
            reply = {"role": "assistant", "content": turn.reply}
            yield facts | {"step": turn.steps}, list(map(_with_placeholders, [*asked, reply])), pictures


def _with_placeholders(message: Message) -> Message:
    parts = [{"text": message["content"]}] if message["role"] == "assistant" else message["content"]
    content = [{"type": "text" if "text" in part else "image", "text": part.get("text")} for part in parts]
    return {"role": message["role"], "content": content}


def _as_text(message: Message) -> Message:
    return message | {"content": "\n".join(part["text"] for part in message["content"])}


def write_parquet(folder: Path, name: str, parts: Parts, text_only: bool) -> None:
    """Writes a Parquet shard.

    With `text_only`, messages are strings and there is no column of images, as trainers of text models require.
    """
    arrow, parquet = import_extra("pyarrow", "demos"), import_extra("pyarrow.parquet", "demos")
    text, number, items, fields = arrow.string(), arrow.int64(), arrow.list_, arrow.struct
    message = fields({"role": text, "content": items(fields({"type": text, "text": text}))})
    columns = {"messages": items(message), "images": items(fields({"bytes": arrow.binary(), "path": text}))}
    if text_only:
        columns = {"messages": items(fields({"role": text, "content": text}))}
    columns |= {
        "version": number,
        "task": text,
        "seed": number,
        "init_state": text,
        "actions": items(text),
        "step": number,
    }
    features = {"info": {"features": {"images": [{"_type": "Image"}]}}}  # `datasets` then decodes them.
    schema = arrow.schema(columns, None if text_only else {"huggingface": json.dumps(features)})
    rows = (
        [
            facts
            | {
                "messages": list(map(_as_text, messages)) if text_only else messages,
                "images": [{"bytes": jpeg} for jpeg in pictures],
            }
            for facts, messages, pictures in _records(part)
        ]
        for part in parts
    )
    with replacing(folder / "data" / f"{name}.parquet") as scratch, parquet.ParquetWriter(scratch, schema) as writer:
        for group in rows:
            writer.write_table(arrow.Table.from_pylist(group, schema))


def write_sharegpt(folder: Path, name: str, parts: Parts, text_only: bool) -> None:
    stored: set[str] = set()
    (folder / "images" / name).mkdir(parents=True, exist_ok=True)
    with replacing(folder / "data" / f"{name}.jsonl") as scratch, scratch.open("w") as file:
        for facts, messages, pictures in (record for part in parts for record in _records(part)):
            paths = [f"images/{name}/{hashlib.blake2b(jpeg, digest_size=10).hexdigest()}.jpg" for jpeg in pictures]
            for path, jpeg in zip(paths, pictures, strict=True):
                if path not in stored:
                    stored.add(path)
                    (folder / path).write_bytes(jpeg)
            stats = {"step": len(facts["actions"]), "reward": 1.0, "terminated": True, "truncated": False}
            record = {"episode": facts["seed"], "timestamp": None, "conversations": list(map(_sharegpt_turn, messages))}
            print(json.dumps(record | {"images": paths, "stats": stats} | facts), file=file)
    entry = {
        "file_name": "data",
        "formatting": "sharegpt",
        "columns": {"messages": "conversations", "images": "images"},
    }
    if not (index := folder / "dataset_info.json").exists():  # Users add their other data sets to it.
        write_json(index, {"visgym_jax": entry})


def _sharegpt_turn(message: Message) -> dict[str, str]:
    """Converts a message to ShareGPT, escaping any literal `<image>` so that it is not taken for a picture."""
    texts = [part["text"] and part["text"].replace("<image>", "< image>") for part in message["content"]]
    value = "".join("<image>" if text is None else text + "\n" for text in texts).removesuffix("\n")
    return {"from": "human" if message["role"] == "user" else "gpt", "value": value}


WRITERS = {"parquet": write_parquet, "sharegpt": write_sharegpt}
