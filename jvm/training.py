"""A tour of Spark's common features. The classes that it loads make up the class archive."""

from pathlib import Path

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

here = Path.cwd().as_uri()
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()

rows = [(n, f"shop {n % 3}", n / 2, "2020-01-02", [n], {"a": "b"}) for n in range(20)]
sales = spark.createDataFrame(rows, ["id", "shop", "price", "day", "items", "tags"])
sales = sales.withColumn("day", f.to_date("day")).cache()
sales.printSchema()
sales.describe().show()

flat = sales.select("id", "shop", f.col("price").cast("decimal(9,2)"), "day")
for kind in ["parquet", "orc", "json", "csv"]:
    flat.write.mode("overwrite").partitionBy("shop").save(f"{here}/{kind}", kind, header=True)
    spark.read.load(f"{here}/{kind}", kind, header=True, inferSchema=True).where("id > 3").show()
words = spark.read.text(f"{here}/csv").select(f.explode(f.split(f.lower("value"), ",")))
words.groupBy("col").count().orderBy(f.desc("count")).limit(3).collect()

totals = flat.groupBy("shop").agg(
    f.sum("price"), f.avg("id"), f.max("day"), f.countDistinct("id"), f.collect_list("id")
)
by_shop = Window.partitionBy("shop").orderBy("id")
flat.join(totals, "shop", "left").select(f.rank().over(by_shop), f.lag("id").over(by_shop)).show()
flat.hint("merge").join(flat.hint("merge"), "id").count()
flat.union(flat).dropDuplicates().na.fill(0).rollup("shop").count().toJSON().collect()
flat.repartition(2).groupBy("day").pivot("shop").count().first()
sales.select(
    f.udf(str.upper)("shop"),
    f.when(f.col("id").isin(1, 2), f.concat_ws("-", "shop", f.year("day"))).otherwise("none"),
    f.regexp_replace(f.trim("shop"), "s", "t"),
    f.date_format(f.current_timestamp(), "yyyy"),
    f.from_json(f.to_json(f.struct("id", "tags")), "id int"),
    f.round("price"),
).collect()

flat.createOrReplaceTempView("flat")
flat.write.partitionBy("day").saveAsTable("saved")
for statement in [
    "CREATE DATABASE shop",
    "CREATE TABLE shop.sales (id BIGINT) PARTITIONED BY (shop STRING) STORED AS TEXTFILE",
    "INSERT OVERWRITE shop.sales PARTITION (shop = 'a') SELECT id FROM saved WHERE day > '2020'",
    "WITH t AS (SELECT * FROM shop.sales WHERE shop = 'a') SELECT CASE WHEN id > 1 THEN 1 END, "
    "count(*) FROM t WHERE id IN (SELECT id FROM flat) GROUP BY 1 HAVING count(*) > 0 ORDER BY 1",
    "SHOW TABLES",
    "DROP TABLE shop.sales",
]:
    spark.sql(statement).collect()

context = spark.sparkContext
context.parallelize(["a b", "b"]).saveAsTextFile(f"{here}/text")
pairs = context.textFile(f"{here}/text").flatMap(str.split).map(lambda word: (word, 1))
pairs.reduceByKey(max).sortByKey().take(context.broadcast(1).value)
spark.stop()
