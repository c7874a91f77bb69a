#!/bin/sh
# Install torch with the pip given as the argument: the CPU build where there is no GPU.
# Left to itself, pip on Linux takes a CUDA build of several gigabytes.
set -eu
pip=$1
version=2.13.0

if [ "$(uname -s)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then
    exec "$pip" install --quiet --no-compile "torch==$version"
fi

# First from wherever pip already looks, such as a mirror; then from PyTorch's own index.
"$pip" install --quiet --no-compile "torch==$version+cpu" 2>/dev/null ||
    "$pip" install --quiet --no-compile "torch==$version+cpu" --index-url https://download.pytorch.org/whl/cpu
