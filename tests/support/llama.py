"""llama.cpp's server with SmolLM2, from `make server-setup`, in 32 bits throughout."""

import http.client
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / ".llama"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Flash attention would round keys and values to 16 bits.
_OPTIONS = "--ctx-size 2048 --flash-attn off --cache-type-k f32 --cache-type-v f32 --threads 1 --log-disable"


@contextmanager
def serving(port=0):
    """Yields its address."""
    if not (FOLDER / "smollm2.gguf").exists():
        (pytest.fail if os.environ.get("TOKENPROOF_NEEDS_SERVER") else pytest.skip)(
            "Run `make server-setup`."
        )
    with socket.create_server(("127.0.0.1", port)) as free:
        port = free.getsockname()[1]
    command = [FOLDER / "bin/llama-server", "--model", FOLDER / "smollm2.gguf", "--port", str(port)]
    with subprocess.Popen([*command, *_OPTIONS.split()]) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, "llama-server has stopped"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection, suppress(ConnectionError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
