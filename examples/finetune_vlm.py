"""Fine-tunes a small vision-language model on the output of `visgym-jax demos`, with TRL.

`--train` chooses the part that learns, as in the paper's ablation. The projector between the two always does.
"""

import argparse

import torch
from datasets import load_dataset
from transformers import AutoModelForImageTextToText, AutoProcessor
from trl import SFTConfig, SFTTrainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("demos")
parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
parser.add_argument("--train", choices=["vision", "language", "both"], default="both")
parser.add_argument("--steps", type=int, default=1500)
parser.add_argument("--batch-size", type=int, default=1)
parser.add_argument("--learning-rate", type=float, default=1e-5)
parser.add_argument("--replies-only", action="store_true", help="the chat template must mark them, as Qwen's do in TRL")
parser.add_argument("--out", default="out/finetuned")
args = parser.parse_args()

model = AutoModelForImageTextToText.from_pretrained(args.model, dtype=torch.float32)
tower, language = model.get_encoder("image"), [model.get_decoder(), model.get_output_embeddings()]
for module in {"vision": language, "language": [tower], "both": []}[args.train]:
    module.requires_grad_(False)
print(f"Training {model.num_parameters(only_trainable=True):,} of {model.num_parameters():,} parameters.")

on_gpu = torch.cuda.is_available()
config = SFTConfig(
    args.out,
    max_steps=args.steps,
    per_device_train_batch_size=args.batch_size,
    learning_rate=args.learning_rate,
    warmup_steps=args.steps // 20,
    assistant_only_loss=args.replies_only,
    max_length=None,  # A cut could fall inside a picture.
    logging_steps=1,
    bf16=on_gpu,
    use_cpu=not on_gpu,
    gradient_checkpointing=on_gpu,
    save_strategy="no",
)
processor = AutoProcessor.from_pretrained(args.model, do_image_splitting=False)  # The pictures are small.
trainer = SFTTrainer(model, config, train_dataset=load_dataset(args.demos, split="train"), processing_class=processor)
trainer.train()
trainer.save_model()
