"""`python local_runner.py CONFIG` is `nextwatch run CONFIG`."""

import sys

from nextwatch.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
