"""Peer for `heldout select` of a presence: select_linear.py, with `LogisticRegression`.

needs: scikit-learn
usage: python select_binomial.py WORKLOAD_DIR ARTIFACT
"""

import sys
from pathlib import Path

from select_linear import main

if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "binomial")
