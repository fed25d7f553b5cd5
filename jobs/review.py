"""`sitestack review` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["review", *sys.argv[1:]])
