"""Reads ShareGPT demonstrations with LlamaFactory's own loader, down to tokens, and checks that nothing is lost."""

import argparse
import json
import tempfile
from pathlib import Path

from llamafactory.data import get_dataset, get_template_and_fix_tokenizer
from llamafactory.hparams import get_train_args
from llamafactory.model import load_tokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path, help="from visgym-jax demos --format sharegpt")
parser.add_argument("--model", default="Qwen/Qwen3-VL-2B-Instruct", help="only its processor is loaded")
args = parser.parse_args()

for folder in args.folders:
    # These are the keys of a LlamaFactory YAML file.
    settings = {"dataset_dir": str(folder), "dataset": "visgym_jax", "template": "qwen3_vl_nothink", "stage": "sft"}
    settings |= {"model_name_or_path": args.model, "cutoff_len": 32768, "output_dir": tempfile.mkdtemp()}
    model_args, data_args, training_args, *_ = get_train_args(settings | {"use_cpu": True, "report_to": "none"})
    loaded = load_tokenizer(model_args)
    template = get_template_and_fix_tokenizer(loaded["tokenizer"], data_args)
    rows = get_dataset(template, model_args, data_args, training_args, "sft", **loaded)["train_dataset"]

    records = [json.loads(line) for path in folder.glob("data/*.jsonl") for line in path.read_text().splitlines()]
    pictures = sum(loaded["tokenizer"].decode(row["input_ids"]).count("<|vision_start|>") for row in rows)
    taught = [loaded["tokenizer"].decode([token for token in row["labels"] if token >= 0]) for row in rows]
    assert len(rows) == len(records) and pictures == sum(len(record["images"]) for record in records)
    assert all("('stop', 'stop')" in text and "Step 1" not in text for text in taught)
    print(f"{folder}: {len(rows)} conversations with {pictures} pictures. Only the replies are trained on.")
