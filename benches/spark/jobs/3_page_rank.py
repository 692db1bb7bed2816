from operator import add

from pyspark import SparkContext

context = SparkContext()
links = context.parallelize([(n, n * n % 30) for n in range(30)], 2).cache()
ranks = links.mapValues(lambda _: 1.0)
for _ in range(2):
    ranks = links.join(ranks, 2).map(lambda pair: (pair[1][0], pair[1][1] * 0.85)).reduceByKey(add)
print(ranks.top(3, key=lambda pair: pair[1]))
