"""`sitestack export` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["export", *sys.argv[1:]])
