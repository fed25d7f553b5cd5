"""Checks that Spark NLP can run, and fetches its jars for a local Spark."""

from importlib.util import find_spec

import pyspark
from pyspark.sql import SparkSession

from sitestack.errors import SetupError
from sitestack.spark import jars, transfer
from sitestack.spark.java import find_java
from sitestack.spark.session import should_start_locally


def prepare_spark_nlp() -> None:
    """Check that Spark NLP is installed, and download its jars before a local session starts."""
    is_local = should_start_locally()
    if not find_spec("sparknlp") or (is_local and not pyspark.__version__.startswith("3.5")):
        raise SetupError(
            "This needs Spark NLP, which runs on Spark 3.5. In an environment of its own, "
            "pip install '.[local-nlp]'; on a cluster, install '.[nlp]'."
        )
    if is_local:
        jars.fetch_spark_nlp(find_java(pyspark.__version__))


def check_nlp_session(spark: SparkSession) -> None:
    """Raise SetupError unless `spark` is a classic session with Spark NLP on its class path."""
    if transfer.is_spark_connect(spark):
        raise SetupError("Spark NLP needs a classic Spark session, and this one uses Spark Connect.")
    from py4j.java_gateway import JavaPackage

    # Py4J returns a JavaPackage for any name that is not a loadable class.
    if isinstance(spark._jvm.com.johnsnowlabs.nlp.DocumentAssembler, JavaPackage):  # type: ignore[union-attr]
        raise SetupError(
            f"This Spark session was started without Spark NLP. Start it with --packages {jars.SPARK_NLP}, "
            "or in a new process let sitestack start it."
        )
