"""python train.py [-m] KEY=VALUE...   is the same as   dissensus train [-m] KEY=VALUE..."""

import sys

try:
    from dissensus.cli import main
except ModuleNotFoundError as error:
    sys.exit(f"error: {error}. Run: make install && source .venv/bin/activate")

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
