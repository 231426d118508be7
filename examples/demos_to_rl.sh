#!/usr/bin/env bash
# Fine-tunes SmolVLM-256M on jigsaw demonstrations, scores it before and after, and goes on with GRPO. It runs on a CPU.
# Usage: demos_to_rl.sh <bin folder with TRL> <visgym-jax> <out folder>
set -euo pipefail
bin=$1 visgym=$2 out=$3 port=${PORT:-8137} here=$(dirname "$0")
task=(jigsaw/easy --option max_steps=2)
wording=(--templates "$here/short_wording.toml")

score() (  # The model's folder, the run's name, and further flags.
    "$bin/transformers" serve "$1" --host 127.0.0.1 --port "$port" --device cpu --dtype float32 > "$out/server.log" 2>&1 &
    trap 'kill $!; wait' EXIT
    curl --silent --fail --retry 120 --retry-delay 2 --retry-connrefused "http://127.0.0.1:$port/health"
    OPENAI_API_KEY= "$visgym" eval "${task[@]}" --base-url "http://127.0.0.1:$port/v1" --model "$1" \
        --max-tokens 40 --param temperature=0 --concurrency 1 --out "$out/$2" "${@:3}"
)

"$bin/python" "$here/smolvlm.py" "$out/start"
"$visgym" demos "${task[@]}" "${wording[@]}" --tools --episodes 2400 --out "$out/demos"
"$bin/python" "$here/finetune_vlm.py" "$out/demos" --model "$out/start" --train language --replies-only \
    --steps 400 --batch-size 4 --learning-rate 2e-4 --out "$out/tuned"

"$visgym" eval "${task[@]}" --player blind --episodes 1000 --out "$out/floor"
score "$out/start" before  # With the built-in instructions, which it needs to know the actions.
score "$out/tuned" after "${wording[@]}" --view picture,none
"$visgym" report "$out/after" "$out/before" "$out/floor"

"$bin/python" "$here/grpo.py" --task jigsaw/easy --options '{"max_steps": 2}' "${wording[@]}" --model "$out/tuned" \
    --group 8 --steps 5 --out "$out/grpo"
