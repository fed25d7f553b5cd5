"""`sitestack predict` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
