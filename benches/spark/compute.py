"""Keeps both cores busy in generated code, a shuffle and a sort, for about a minute."""

from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()
rows = spark.range(45_000_000).selectExpr("id % 1000003 AS key", "sha1(string(id)) AS digest")
print(rows.groupBy("key").agg({"digest": "max"}).orderBy("max(digest)").tail(1))
