"""The examples under torchrun, and their reader of MNIST files."""

import gzip
import os
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from ranks import ENVIRONMENT

EXAMPLES = Path(__file__).parents[2] / "examples" / "pytorch"
READER = runpy.run_path(str(EXAMPLES / "mnist.py"))
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
ON_LOOPBACK = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.mark.skipif(not READER["DEBIAN_FOLDER"].is_dir(), reason="needs dataset-fashion-mnist")
@pytest.mark.parametrize("name", ["ddp.py", "moe.py"])
def test_the_example_learns_under_torchrun(name):
    with subprocess.Popen(
        [*TORCHRUN, *ON_LOOPBACK, EXAMPLES / name, "--epochs=1"],
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as torchrun:
        try:
            output, _ = torchrun.communicate(timeout=180)
        finally:
            torchrun.terminate()  # unlike a kill, this lets it end its ranks

    assert torchrun.returncode == 0, output
    assert "backend plait, ranks 2" in output
    assert float(re.search(r"test accuracy ([\d.]+)%", output)[1]) > 80
    assert name != "ddp.py" or "the weights are identical on all ranks" in output


@pytest.mark.skipif(not READER["DEBIAN_FOLDER"].is_dir(), reason="needs dataset-fashion-mnist")
def test_the_elastic_example_goes_on_without_rank_0_and_another(tmp_path):
    paced = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "paced.py"))
    paced["write_sample"](tmp_path, train=2048, test=500)
    command = [sys.executable, EXAMPLES / "elastic.py", "--epochs=8", "--data", tmp_path]
    # Unbuffered, print would write a line in two parts.
    with paced["Job"](command, 4, tmp_path, **ENVIRONMENT, PYTHONUNBUFFERED="") as job:
        job.read_until("epoch 1/")
        job.kill(0)
        job.read_until("going on with 3 ranks.*rank 0")
        job.kill(2)
        job.read_until("going on with 2 ranks.*rank 2")
        assert job.finish() == {1: 0, 3: 0}, str(job)

    epoch, _, accuracy = job.last_epoch()
    assert epoch == 8 and accuracy > 70
    assert paced["IDENTICAL"] in job.said


LABELS = struct.pack(">II", 0x801, 2) + bytes([3, 9])
IMAGES = struct.pack(">IIII", 0x803, 2, 28, 28) + bytes([255]) * (2 * 28 * 28)


def load(folder, labels, images):
    (folder / "train-labels.idx1-ubyte").write_bytes(labels)
    if images is not None:
        (folder / "train-images-idx3-ubyte.gz").write_bytes(images)
    return READER["load"](folder, "train")


def test_the_reader_takes_both_spellings_gzipped_or_not(tmp_path):
    images, labels = load(tmp_path, LABELS, gzip.compress(IMAGES))
    assert labels.tolist() == [3, 9]
    assert images.tolist() == [[255] * 784] * 2


@pytest.mark.parametrize(
    ("labels", "images", "complaint"),
    [
        (LABELS, None, "not found; install dataset-fashion-mnist"),
        (LABELS, gzip.compress(IMAGES)[:-9], "cut short or damaged"),
        (LABELS, IMAGES[:-1], "cut short or damaged"),
        (LABELS, b"", "is not an MNIST file"),
        (LABELS, LABELS + bytes(20), "is not an MNIST file"),
        (LABELS[:-1] + bytes([10]), IMAGES, "label 10"),
        (struct.pack(">II", 0x801, 1) + bytes(1), IMAGES, "1 labels"),
        (struct.pack(">II", 0x801, 0), IMAGES, "holds nothing"),
    ],
    ids=["missing", "gzip", "short", "empty", "magic", "label", "count", "none"],
)
def test_the_reader_explains_bad_files(labels, images, complaint, tmp_path):
    with pytest.raises(READER["DataError"], match=complaint):
        load(tmp_path, labels, images)
