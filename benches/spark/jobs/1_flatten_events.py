import json
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

spark = SparkSession.builder.getOrCreate()
events = [{"user": {"id": n % 40}, "tags": ["a", "b", "c"][: n % 4], "ms": n} for n in range(500)]
nested = spark.read.json(spark.sparkContext.parallelize(map(json.dumps, events), 2))
flat = nested.select("user.id", "ms", f.posexplode_outer("tags").alias("position", "tag"))
flat.write.orc(f"{sys.argv[1]}/events")
