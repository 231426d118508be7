#!/usr/bin/env bash
# Serves SmolVLM-256M on this machine's CPU, and has it play three tasks. It shows the plumbing, and no skill.
# Usage: real_model.sh <bin folder with transformers> <visgym-jax> <out folder>
set -euo pipefail
bin=$1 visgym=$2 out=$3 port=${PORT:-8137}
model=$out/smolvlm

"$bin/hf" download HuggingFaceTB/SmolVLM-256M-Instruct --exclude 'onnx/*' --local-dir "$model"
# Else each picture is cut into many tiles, and a reply takes minutes.
sed -i.bak 's/"do_image_splitting": true/"do_image_splitting": false/' "$model/preprocessor_config.json"

"$bin/transformers" serve "$model" --host 127.0.0.1 --port "$port" --device cpu --dtype float32 > "$out/server.log" 2>&1 &
trap 'kill $!' EXIT
curl --silent --fail --retry 120 --retry-delay 2 --retry-connrefused "http://127.0.0.1:$port/health"

OPENAI_API_KEY= "$visgym" eval maze_2d/easy jigsaw/easy counting/easy --base-url "http://127.0.0.1:$port/v1" \
    --model "$model" --episodes 2 --history 2 --max-tokens 16 --concurrency 1 \
    --option max_steps=4 --option filter_instances=false --out "$out/run"
"$visgym" report "$out/run"
