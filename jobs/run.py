"""`sitestack run` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
