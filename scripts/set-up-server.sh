#!/bin/sh
# Puts llama.cpp's server in the folder $1 and, given a Python that has `gguf` as $2, SmolLM2 beside it.
set -eu
folder=$1

if [ ! -x "$folder/bin/llama-server" ]; then
    if command -v micromamba >/dev/null; then
        # Unasked, it may choose a CUDA build of several gigabytes.
        micromamba create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge \
            'llama.cpp=*=cpu*'
    elif installed=$(command -v llama-server); then
        mkdir -p "$folder/bin"
        ln -sf "$installed" "$folder/bin/llama-server"
    else
        echo "Neither micromamba nor llama-server is on the PATH. Install one of them:" >&2
        echo "https://mamba.readthedocs.io, or https://github.com/ggml-org/llama.cpp" >&2
        exit 2
    fi
fi
if [ -n "${2:-}" ]; then
    "$2" scripts/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct "$folder/smollm2.gguf"
fi
