"""Builds a one-layer Qwen3-VL that calls the maze's tools at random, so that `grpo.py` can be tried on any CPU.

With `--text` it is a Qwen3 that reads only text.
"""

import argparse
import json
import random

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer
from trl.chat_template_utils import qwen3_instruct_2507_chat_template, qwen3_vl_chat_template

import visgym_jax as vg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out")
parser.add_argument("--text", action="store_true")
args = parser.parse_args()

chat = vg.TextBatch("maze_2d/easy")
calls = [{"name": "move", "arguments": {"direction": way}} for way in (0, 2, 0, 2)] + [
    {"name": "stop", "arguments": {}}
] * 2
replies = [f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in calls]

marks = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
words = ByteLevelBPETokenizer()
texts = [qwen3_vl_chat_template, chat.reset([0])[0].opening.instructions, json.dumps(chat.tools), *replies]
words.train_from_iterator(texts, min_frequency=1, special_tokens=marks, show_progress=False)
tokenizer = hf.TokenizersBackend(tokenizer_object=words._tokenizer, pad_token=marks[0], eos_token=marks[2])
tokenizer.add_tokens(replies)  # A whole call is one token, which is soon learnt.
pictures = hf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 32**2, "longest_edge": 64**2})
processor = hf.Qwen3VLProcessor(pictures, tokenizer, hf.Qwen3VLVideoProcessor(), chat_template=qwen3_vl_chat_template)

torch.manual_seed(0), random.seed(0)
rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
sizes = {"hidden_size": 64, "intermediate_size": 128}
heads = {"num_attention_heads": 4, "num_key_value_heads": 4, "head_dim": 16}
config = hf.Qwen3VLConfig(
    text_config={**sizes, **heads, "num_hidden_layers": 1, "vocab_size": len(tokenizer), "rope_parameters": rope},
    vision_config={**sizes, "depth": 1, "num_heads": 4, "out_hidden_size": 64, "deepstack_visual_indexes": []},
    vision_start_token_id=3,
    vision_end_token_id=4,
    image_token_id=5,
    video_token_id=6,
)
model = hf.Qwen3VLForConditionalGeneration(config)
if args.text:
    model = hf.Qwen3ForCausalLM(hf.Qwen3Config(**sizes, **heads, num_hidden_layers=1, vocab_size=len(tokenizer)))
    processor, tokenizer.chat_template = tokenizer, qwen3_instruct_2507_chat_template

optimiser = torch.optim.Adam(model.parameters(), 3e-3)
for _ in range(200):  # After any context, a call.
    reply = tokenizer("<|im_start|>assistant\n" + random.choice(replies) + "<|im_end|>").input_ids
    ids = torch.tensor([random.choices(range(len(marks), len(tokenizer)), k=random.randrange(100, 800)) + reply])
    opening = len(tokenizer("<|im_start|>assistant\n").input_ids)
    logits = model(ids[:, :-1], logits_to_keep=len(reply) - opening).logits[0]
    torch.nn.functional.cross_entropy(logits, torch.tensor(reply[opening:])).backward()
    optimiser.step(), optimiser.zero_grad()

model.save_pretrained(args.out)
processor.save_pretrained(args.out)
