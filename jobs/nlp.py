"""`sitestack nlp` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["nlp", *sys.argv[1:]])
