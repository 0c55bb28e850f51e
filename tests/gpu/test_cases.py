import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

CASES = Path(__file__).with_name("cases")


@pytest.mark.slow
@pytest.mark.parametrize("device", ["emulated", "cuda"])
def test_the_cases_pass_in_a_process_of_their_own(device, tmp_path):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    if device == "emulated" and not hasattr(torch._C, "_acc"):
        pytest.skip("needs a torch whose devices can be written in Python")
    child = subprocess.run(
        [sys.executable, "-m", "pytest", CASES, f"--gpu={device}", f"--basetemp={tmp_path}", "-q"],
        env=os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if device == "emulated" else {}),
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout + child.stderr
