from pyspark.sql import SparkSession

spark = SparkSession.builder.enableHiveSupport().getOrCreate()
spark.sql("DROP TABLE IF EXISTS stock")
spark.sql("CREATE TABLE stock (sku INT, units INT, depot INT) USING parquet PARTITIONED BY (depot)")
spark.sql("INSERT INTO stock SELECT id, id * 7 % 13, id % 3 FROM range(300)")
spark.sql("SELECT depot, percentile_approx(units, 0.5) FROM stock GROUP BY depot").show()
