# Monthly job: ingest the crawl directory with the run date as the crawl name, then score the changed sites.
#   databricks bundle deploy --var schema=main.websites --var volume=/Volumes/main/websites/files
bundle:
  name: sitestack

variables:
  schema:
    description: The workspace, as catalog.schema
  volume:
    description: The directory that holds crawl/, units.csv and model/
  node_type:
    default: m6i.2xlarge

sync:
  paths: [../..]

artifacts:
  sitestack:
    type: whl
    path: ../..
    build: python3 -m pip wheel --no-deps --wheel-dir dist .

resources:
  jobs:
    sitestack:
      name: sitestack
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 3 1 * ?
        timezone_id: UTC
      job_clusters:
        - job_cluster_key: workers
          new_cluster:
            spark_version: 16.4.x-scala2.12
            node_type_id: ${var.node_type}
            num_workers: 4
            data_security_mode: SINGLE_USER
            spark_conf:
              # The total number of worker cores.
              spark.sql.shuffle.partitions: "32"
              spark.sql.execution.arrow.maxRecordsPerBatch: "1000"
            spark_env_vars:
              POLARS_MAX_THREADS: "1"
              OPENBLAS_NUM_THREADS: "1"
      tasks:
        - task_key: ingest
          job_cluster_key: workers
          libraries: &wheel
            - whl: ../../dist/sitestack-*.whl
          python_wheel_task:
            package_name: sitestack
            entry_point: sitestack
            parameters:
              - ingest
              - ${var.volume}/crawl
              - --crawl={{job.start_time.iso_date}}
              - --workspace=${var.schema}
              - --units=${var.volume}/units.csv
        - task_key: predict
          depends_on:
            - task_key: ingest
          job_cluster_key: workers
          libraries: *wheel
          python_wheel_task:
            package_name: sitestack
            entry_point: sitestack
            parameters:
              - predict
              - --workspace=${var.schema}
              - --model=${var.volume}/model
              - --units=${var.volume}/units.csv
              - --min-scored=0.5
              - --out=${var.schema}.published
