"""A sample of PyTorch's own tests for backends. conformance.py runs them all."""

import subprocess
import sys

import conformance


def test_the_sample_passes_on_gloo_and_on_plait():
    done = subprocess.run(
        [sys.executable, conformance.__file__, "--sample"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f" {len(conformance.SAMPLE)} passed on both" in done.stdout, done.stdout
