"""What the tests' processes are told about the machine."""

import os
import subprocess
import sys

import pytest
import torch

from datamodules.features.arithmetic import fastest_arithmetic
from tests.support import start_process

ARITHMETIC = {"on": "bfloat16", "off": "float32"}
REPORT = """
import sys
assert "torch" not in sys.modules
import torch
from datamodules.features.arithmetic import fastest_arithmetic
print(fastest_arithmetic(torch.device("cpu")))
"""


@pytest.mark.slow
@pytest.mark.parametrize("switch", ARITHMETIC)
def test_a_new_process_has_bfloat16_as_the_switch_says(switch):
    environment = os.environ | {"FAKE_BFLOAT16": switch}
    printed = subprocess.check_output([sys.executable, "-c", REPORT], env=environment, text=True)
    assert printed.strip() == ARITHMETIC[switch]


def check_the_switch():
    assert fastest_arithmetic(torch.device("cpu")) == ARITHMETIC[os.environ["FAKE_BFLOAT16"]]


@pytest.mark.skipif(not os.environ.get("FAKE_BFLOAT16"), reason="FAKE_BFLOAT16 is not set")
def test_the_switch_has_reached_this_process_and_its_forks():
    check_the_switch()
    child = start_process(check_the_switch)
    child.join()
    assert child.exitcode == 0
