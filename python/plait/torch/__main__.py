"""Compiles plait's binding for the installed torch, ahead of its first use."""

import argparse
import sys

from plait.torch import _binding


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m plait.torch",
        description=__doc__,
        epilog="It prints the file's path. TORCH_EXTENSIONS_DIR says where it is kept.",
    )
    parser.parse_args()
    try:
        _binding.load()
    except RuntimeError as error:
        sys.exit(str(error))
    print(_binding.cached_path())


if __name__ == "__main__":
    main()
