"""The command line that the harness gives every workload: SIZE FOLDER [--seed N]."""

import argparse
from collections.abc import Collection
from pathlib import Path


def arguments(sizes: Collection[str], description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("size", choices=sizes)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()
