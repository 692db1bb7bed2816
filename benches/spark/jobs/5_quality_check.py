from pyspark.sql import SparkSession
from pyspark.sql import functions as f

spark = SparkSession.builder.getOrCreate()
people = spark.createDataFrame([(n, f"user{n}@example.{'com' * (n % 5)}") for n in range(200)])
people = people.toDF("id", "email")
blocked = spark.range(0, 200, 7)
invalid = people.join(blocked, "id", "anti").where(~f.col("email").rlike(r"\.com$"))
print(invalid.select(f.sha2("email", 256), f.length("email")).distinct().count())
