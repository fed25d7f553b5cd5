"""The daemon from which a local session forks Python workers. It imports their libraries once."""

import gc
import sys
from importlib import import_module

if __name__ == "__main__":
    # Spark prepends a zipped PySpark, which has no cached bytecode and whose index each task reads again.
    sys.path[:] = [path for path in sys.path if not ("pyspark" in path and path.endswith((".zip", ".jar")))]
    gc.disable()
    from pyspark.daemon import manager

    for module in ("utils.jit", "spark.stages.ingest", "spark.stages.prediction"):
        import_module(f"sitestack.{module}")
    # A worker collects garbage after each task, and would otherwise traverse all these modules.
    gc.freeze()
    gc.enable()
    manager()
