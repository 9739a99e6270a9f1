"""Reads the files of Fashion-MNIST or MNIST."""

import argparse
import gzip
import math
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import torch

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
CLASSES = 10
# A file holds this plus its number of dimensions, the size of each, and then the bytes.
MAGIC = 0x800

Part = tuple[torch.Tensor, torch.Tensor]  # images, a row of bytes each, and their labels


class DataError(Exception):
    pass


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=DEBIAN_FOLDER,
        metavar="FOLDER",
        help="holds the four MNIST files, gzipped or not (%(default)s)",
    )


def load_or_exit(folder: Path) -> tuple[Part, Part]:
    """The part for training, and that for testing."""
    try:
        return load(folder, "train"), load(folder, "t10k")
    except DataError as error:
        sys.exit(str(error))


def load(folder: Path, part: str) -> Part:
    """The part is "train" or "t10k"."""
    labels = read(find(folder, f"{part}-labels", 1), 1)
    images = read(find(folder, f"{part}-images", 3), 3)
    if images.shape != (len(labels), SIDE, SIDE):
        raise DataError(
            f"{folder}: the {part} images have the shape {tuple(images.shape)}; "
            f"{len(labels)} labels need {(len(labels), SIDE, SIDE)}"
        )
    if labels.max() >= CLASSES:
        raise DataError(
            f"{folder}: {part} has the label {labels.max()}; the model takes 0 to {CLASSES - 1}"
        )
    return images.flatten(1), labels.long()


def find(folder: Path, stem: str, dimensions: int) -> Path:
    """Copies of MNIST differ in the mark before "idx", and may be gzipped."""
    paths = [
        folder / f"{stem}{mark}idx{dimensions}-ubyte{end}" for mark in "-." for end in (".gz", "")
    ]
    for path in paths:
        if path.is_file():
            return path
    raise DataError(
        f"{paths[0]}: not found; install dataset-fashion-mnist, or name a folder with --data"
    )


def read(path: Path, dimensions: int) -> torch.Tensor:
    damaged = DataError(f"{path}: is cut short or damaged; fetch it again")
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise damaged from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None

    header = struct.Struct(f">{1 + dimensions}I")
    if len(content) < header.size or header.unpack_from(content)[0] != MAGIC + dimensions:
        raise DataError(f"{path}: is not an MNIST file of {dimensions} dimensions")
    shape = header.unpack_from(content)[1:]
    if len(content) != header.size + math.prod(shape):
        raise damaged
    if 0 in shape:
        raise DataError(f"{path}: holds nothing")
    return torch.tensor(np.frombuffer(content, np.uint8, offset=header.size).reshape(shape))
