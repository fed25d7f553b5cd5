"""Writes one model's rows of the training tables: views, features, meta, terms, rules and comparisons."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.spark.workspace import Workspace


@dataclass(frozen=True)
class TrainingTables:
    """The partition of the training tables that belongs to one model name.

    Attributes:
        workspace: The workspace that stores the tables.
        model_name: The value of the partition column `model_name`.
        fingerprint: The value of the column `training`. It identifies the config, labels and crawls, so that
            a run does not read rows that a concurrent run wrote under the same `model_name`.
    """

    workspace: Workspace
    model_name: str
    fingerprint: str

    def replace_rows(self, table_name: str, rows: DataFrame) -> DataFrame:
        """Replace the model's rows in `table_name` by `rows`, and return a DataFrame that reads them back."""
        self.workspace.replace_partitions(
            table_name, rows.withColumn("training", F.lit(self.fingerprint)), model_name=self.model_name
        )
        is_from_this_run = (F.col("model_name") == self.model_name) & (F.col("training") == self.fingerprint)
        return self.workspace.read_table(table_name).where(is_from_this_run).drop("model_name", "training")
