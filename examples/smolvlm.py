"""Saves SmolVLM-256M with small pictures, and with a chat template that has tool calls, which its own lacks."""

import argparse

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

# A tool's result is written as the user's, so the model sees the same text in TRL and in `visgym-jax eval`.
TEMPLATE = """\
{%- macro parts(content) -%}
  {%- if content is string %}{{ content }}
  {%- else %}{% for part in content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}{% endif -%}
{%- endmacro -%}
<|im_start|>
{%- for message in messages -%}
  {%- if message.role == 'assistant' -%}
    Assistant:{% generation %}{{ parts(message.content or '') }}
    {%- for call in message.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor -%}
    <end_of_utterance>{% endgeneration %}
  {%- else -%}
    {{ 'System' if message.role == 'system' else 'User' }}:{{ parts(message.content) }}<end_of_utterance>
  {%- endif -%}
  {{ '\\n' }}
{%- endfor -%}
{%- if add_generation_prompt %}Assistant:{% endif %}"""

CALLS = {"open": "<tool_call>", "close": "</tool_call>", "repeats": True, "content": "json"}
RESPONSE = {
    "defaults": {"role": "assistant"},
    "start_anchor": "Assistant:",
    "fields": {
        "tool_calls": CALLS | {"transform": {"type": "function", "function": "{content}"}},
        "content": {"close": "<end_of_utterance>", "content": "text"},
    },
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out")
parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
parser.add_argument("--side", type=int, default=128, choices=[128, 256, 512], help="of a picture; its own is 512")
args = parser.parse_args()

size = {"longest_edge": args.side}
processor = AutoProcessor.from_pretrained(args.model, do_image_splitting=False, size=size, max_image_size=size)
processor.image_seq_len = (args.side // 64) ** 2
processor.chat_template = processor.tokenizer.chat_template = TEMPLATE
processor.tokenizer.response_template = RESPONSE
processor.save_pretrained(args.out)
AutoModelForImageTextToText.from_pretrained(args.model, dtype=torch.float32).save_pretrained(args.out)
