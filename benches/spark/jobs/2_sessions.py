import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

spark = SparkSession.builder.getOrCreate()
clicks = spark.range(5000).selectExpr("id % 50 AS user", "timestamp_seconds(id * id % 86400) AS at")
in_order = Window.partitionBy("user").orderBy("at")
gap = f.unix_timestamp("at") - f.unix_timestamp(f.lag("at").over(in_order))
sessions = clicks.withColumn("session", f.sum((gap > 1800).cast("int")).over(in_order))
lengths = sessions.groupBy("user", "session").agg(f.min("at"), f.count("*"))
lengths.write.csv(f"{sys.argv[1]}/sessions", header=True)
