"""`sitestack train` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
