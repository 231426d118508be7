"""Demonstrations as Parquet for Hugging Face `datasets`, and in the reference's ShareGPT layout."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from visgym_jax.chat.turns import Message
from visgym_jax.demos.recipe import Recipe
from visgym_jax.demos.records import Record
from visgym_jax.support.files import replacing, write_json
from visgym_jax.support.validation import import_extra

Parts = Iterable[list[Record]]

_SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt"}


def write_parquet(folder: Path, name: str, parts: Parts, recipe: Recipe) -> None:
    """Without pictures, messages are strings and there is no column of images, as trainers of text models require."""
    arrow, parquet = import_extra("pyarrow", "demos"), import_extra("pyarrow.parquet", "demos")
    text, number, items, fields = arrow.string(), arrow.int64(), arrow.list_, arrow.struct
    message = fields(
        {"role": text, "content": text if recipe.is_text_only else items(fields({"type": text, "text": text}))}
    )
    messages = items(arrow.json_() if recipe.tools else message)  # Calls differ in their fields.
    columns = dict.fromkeys(["prompt", "completion"] if recipe.teaches_last_reply else ["messages"], messages)
    columns |= {} if recipe.is_text_only else {"images": items(fields({"bytes": arrow.binary(), "path": text}))}
    columns |= {"version": number, "task": text, "seed": number, "init_state": text, "actions": items(text)}
    columns |= {"step": number} | ({"tools": text} if recipe.tools else {})
    features = {"info": {"features": {"images": [{"_type": "Image"}]}}}  # `datasets` then decodes them.
    schema = arrow.schema(columns, None if recipe.is_text_only else {"huggingface": json.dumps(features)})
    plain = schema.set(0, arrow.field("messages", items(text))) if recipe.tools else schema

    def row(record: Record) -> dict[str, Any]:
        said = list(map(json.dumps, record.messages)) if recipe.tools else record.messages
        images = [{"bytes": jpeg} for jpeg in record.pictures]
        return record.facts | {"messages": said, "prompt": said[:-1], "completion": said[-1:], "images": images}

    with replacing(folder / "data" / f"{name}.parquet") as scratch, parquet.ParquetWriter(scratch, schema) as writer:
        for part in parts:
            writer.write_table(arrow.Table.from_pylist(list(map(row, part)), plain).cast(schema))


def write_sharegpt(folder: Path, name: str, parts: Parts, recipe: Recipe) -> None:
    stored: set[str] = set()
    (folder / "images" / name).mkdir(parents=True, exist_ok=True)
    with replacing(folder / "data" / f"{name}.jsonl") as scratch, scratch.open("w") as file:
        for facts, messages, pictures, stats in (record for part in parts for record in part):
            paths = [f"images/{name}/{hashlib.blake2b(jpeg, digest_size=10).hexdigest()}.jpg" for jpeg in pictures]
            for path, jpeg in zip(paths, pictures, strict=True):
                if path not in stored:
                    stored.add(path)
                    (folder / path).write_bytes(jpeg)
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
    texts = [part["text"].replace("<image>", "< image>") if "text" in part else None for part in message["content"]]
    value = "".join("<image>" if text is None else text + "\n" for text in texts).removesuffix("\n")
    return {"from": _SPEAKERS[message["role"]], "value": value}


WRITERS = {"parquet": write_parquet, "sharegpt": write_sharegpt}
