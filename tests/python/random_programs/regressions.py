"""A shrunk program as a test of its own: one Slang file, whose first lines hold the setup and the sample as JSON.

It needs neither the generator nor the oracle, so it stays the same test when they change.
"""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np

from .checks import Builds, Setup, check_sample
from .oracle import SHAPES, Sample

FOLDER = Path(__file__).parent / "kept"


def file_text(program, setup, sample):
    fields = {"setup": dataclasses.asdict(setup)} | dataclasses.asdict(sample)
    lines = [
        f"// {name}: {json.dumps(value, default=lambda array: array.tolist())}\n" for name, value in fields.items()
    ]
    return "".join(lines) + program.text()


def arrays(lists):
    return {name: np.array(each, np.float32 if name in SHAPES else np.int32) for name, each in lists.items()}


def check_file(path, device):
    text = path.read_text()
    fields = {name: json.loads(value) for name, value in re.findall(r"^// (\w+): (.*)$", text, re.MULTILINE)}
    setup = Setup(**fields.pop("setup"))
    sample = Sample(**{name: arrays(each) if type(each) is dict else np.array(each) for name, each in fields.items()})
    check_sample(Builds(text, setup), sample, device)
