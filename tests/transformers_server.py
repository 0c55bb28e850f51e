"""A real chat server on loopback: `transformers serve`, with a model of the SmolVLM family."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import snapshot_download

from tellapart.models.pretrained.hub import MODEL_FILES

SECONDS_TO_START = 300
# One small view of a picture, in place of as many as 17 tiles, each of four times the size.
QUICKER = {
    "preprocessor_config.json": {
        "do_image_splitting": False,
        "max_image_size": {"longest_edge": 256},
    },
    "processor_config.json": {"image_seq_len": 16},
}


@contextmanager
def transformers_server(model):
    """Gives the endpoint, and the model's name there."""
    with tempfile.TemporaryDirectory() as home, socket.socket() as free:
        name = str(_quicker_copy(model, Path(home)))
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
        free.close()
        command = [sys.executable, "-m", "transformers.cli.transformers", "serve", name]
        command += ["--host=127.0.0.1", f"--port={address[1]}", "--device=cpu", "--dtype=float32"]
        with subprocess.Popen(command, stdout=sys.__stderr__) as server:
            try:
                _wait_for(server, address)
                yield f"http://127.0.0.1:{address[1]}/v1", name
            finally:
                server.kill()


def _quicker_copy(model, folder):
    needed = [f"*{ending}" for ending in MODEL_FILES]
    for file in Path(snapshot_download(model, allow_patterns=needed)).iterdir():
        if file.name in QUICKER:
            settings = json.loads(file.read_text()) | QUICKER[file.name]
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    return folder


def _wait_for(server, address):
    deadline = time.monotonic() + SECONDS_TO_START
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as attempt:
            if not attempt.connect_ex(address):
                return
        time.sleep(0.2)
    raise RuntimeError("`transformers serve` did not start.")
