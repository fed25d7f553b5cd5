"""`sitestack explain` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["explain", *sys.argv[1:]])
