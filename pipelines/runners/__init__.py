"""Where pipelines run: on threads of this process, or on Flink or Spark."""
