"""`sitestack estimate` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["estimate", *sys.argv[1:]])
