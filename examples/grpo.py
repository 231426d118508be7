"""GRPO with TRL. The model plays through tool calls, so its chat template must have them."""

import argparse
import json
import tomllib
from pathlib import Path

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from visgym_jax.adapters.trl import environment_factory

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", default="maze_2d/easy")
parser.add_argument("--model", default="Qwen/Qwen3-VL-2B-Instruct")
parser.add_argument("--view", default="picture", choices=["picture", "ascii"], help="ascii suits a text model")
parser.add_argument("--shaping", type=float, default=0.5, help="the reward for getting all the way without stopping")
parser.add_argument("--options", type=json.loads, help="the task's, as JSON")
parser.add_argument("--templates", type=Path, help="a TOML file of your own wording")
parser.add_argument("--group", type=int, default=16, help="episodes on each instance")
parser.add_argument("--steps", type=int, default=500)
parser.add_argument("--out", default="out/grpo")
args = parser.parse_args()

# A maze small enough for a beginner to win now and then. It has one map, and so no splits.
small = {"maze_width": 5, "maze_height": 3, "max_steps": 4, "split": None} if args.task.startswith("maze") else {}
options = small if args.options is None else args.options
templates = tomllib.loads(args.templates.read_text()) if args.templates else {}
factory = environment_factory(args.task, view=args.view, shaping=args.shaping, templates=templates, **options)
rows = [{"prompt": [{"role": "user", "content": ""}], "seed": seed} for seed in range(10_000)]

on_gpu = torch.cuda.is_available()
config = GRPOConfig(
    args.out,
    max_steps=args.steps,
    per_device_train_batch_size=args.group,
    num_generations=args.group,
    max_tool_calling_iterations=options.get("max_steps", 30),
    max_completion_length=4096,  # Pictures count.
    logging_steps=1,
    bf16=on_gpu,
    use_cpu=not on_gpu,
    gradient_checkpointing=on_gpu,
    save_strategy="no",
)
trainer = GRPOTrainer(args.model, args=config, train_dataset=Dataset.from_list(rows), environment_factory=factory)
trainer.train()
trainer.save_model()
