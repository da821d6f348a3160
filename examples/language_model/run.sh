#!/bin/sh
# Fine-tune Pythia-14M twice with LoRA: one recipe fails its gate, and the mended one passes.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/*.py "$(dirname "$0")"/*.yaml "$work"
cd "$work"
echo "Working in $work"
python make_data.py

python train.py leaky
status=0
tailgate report leaky.json || status=$?
[ "$status" -eq 1 ] || { echo "The leaky adapter should fail with exit code 1, not $status." >&2; exit 1; }

python train.py mended
tailgate report mended.json
