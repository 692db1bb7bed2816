"""Steps that meet on a cluster, in its HDFS and its tables."""

import subprocess
import zipfile

import pytest
from conftest import Gcloud, Project, require, send
from real_spark import (
    SESSION,
    create_cluster,
    ended,
    failure,
    pyspark,
    spark_python,
    spark_server,
    submit,
    submit_job,
    until,
    upload,
)

pytestmark = pytest.mark.xdist_group("pipelines")

LOAD = """
rows = [(1, "tea", "d1"), (2, "tea", "d1"), (4, "jam", "d2"), (8, "tea", "d3")]
sales = spark.createDataFrame(rows, "amount int, item string, day string")
spark.sql("CREATE DATABASE shop")
sales.write.partitionBy("day").saveAsTable("shop.sales")
sales.select("item").write.text("/data/items")
print("at", spark.read.text("hdfs:///data/items").inputFiles()[0])
"""
CORRECT = """
spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
fixed = spark.createDataFrame([(40, "jam", "d2")], "amount int, item string, day string")
fixed.write.insertInto("shop.sales", overwrite=True)
"""
LOOK = """
print("databases", [it.name for it in spark.catalog.listDatabases()])
data = spark._jvm.org.apache.hadoop.fs.Path("/data")
print("has data", data.getFileSystem(spark._jsc.hadoopConfiguration()).exists(data))
"""
EXAMPLES = "file:///usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples.jar"


@pytest.fixture(scope="module")
def server():
    with spark_server("--ephemeral", version=3) as running:
        yield running


def objects(project, prefix):
    listing = project.server.call(f"/storage/v1/b/{project.id}/o?prefix={prefix}")
    return [f"gs://{project.id}/{item['name']}" for item in listing["items"]]


def queries(*statements):
    return {"queryList": {"queries": statements}}


@pytest.mark.parametrize("version", [3, 4])
def test_a_warehouse_pipeline_with_a_restart_in_the_middle(tmp_path, version):
    data_dir = f"--data-dir={tmp_path}/data"
    with spark_server(data_dir, version=version) as server:
        project = Project(server, tmp_path)
        gcloud = Gcloud(project)
        gcloud("dataproc clusters create c1")
        loaded = pyspark(project, LOAD)
        assert "at hdfs://c1-m/data/items/part-" in loaded
        assert loaded.count(" INFO ") + loaded.count(" WARN ") < 5, loaded
        query = "select concat('sum ', sum(amount)) from shop.sales where item = '${item}'"
        sql = f'dataproc jobs submit spark-sql --cluster=c1 --params=item=tea -e "{query}"'
        assert "sum 11" in gcloud(sql)
        server.process.kill()

    with spark_server(data_dir, version=version) as project.server:
        gcloud = Gcloud(project)
        pyspark(project, CORRECT)
        (tmp_path / "report.hql").write_text(
            "-- A comment; with a semicolon.\n"
            "create table shop.totals as select sum(amount) total, count(distinct day) days\n"
            "from shop.sales where amount >= ${hivevar:least};\n"
            "select concat('total ', total, ' in ', days, '${hiveconf:unit}') from shop.totals;\n"
        )
        hive = "dataproc jobs submit hive --cluster=c1 --file=report.hql --params=least=2"
        report = gcloud(f"{hive} --properties=unit=days")
        assert "total 50 in 3days" in report and "runs on Spark SQL" in report

        count = f"wordcount hdfs://c1-m:8020/data/items gs://{project.id}/counts"
        gcloud(f"dataproc jobs submit hadoop --cluster=c1 --jar={EXAMPLES} -- {count}")
        parts = map(project.server.download, objects(project, "counts/part-"))
        assert sorted("".join(parts).splitlines()) == ["jam\t1", "tea\t3"]

        create_cluster(project, "c2")
        elsewhere = pyspark(project, LOOK, "c2")
        assert "databases ['default']" in elsewhere and "has data False" in elsewhere
        for name in ["c1", "c2"]:
            project.server.call(f"/v1/{project.region}/clusters/{name}", method="DELETE")
        blobs = (tmp_path / "data/blobs").iterdir
        until(lambda: not any(blob.read_bytes().startswith(b"PAR1") for blob in blobs()))


def test_a_batch_sees_a_clusters_table_through_a_metastore_service(project, gcloud, tmp_path):
    service = f"{project.location}/services/shared"
    create_cluster(project, metastoreConfig={"dataprocMetastoreService": service})
    pyspark(project, LOAD)
    project.server.call(f"/v1/{project.region}/clusters/c1", method="DELETE")
    look = "print('sum', spark.sql('select sum(amount) from shop.sales').first()[0])"
    batch = f"dataproc batches submit pyspark {upload(project, SESSION + LOOK + look)}"
    printed = gcloud(f"{batch} --metastore-service={service}")
    assert "sum 15" in printed and "has data False" in printed
    assert "[TABLE_OR_VIEW_NOT_FOUND]" in gcloud(batch, code=1)


def test_only_an_explicit_file_uri_reaches_the_host(project, gcloud, tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir()
    (precious / "thesis.txt").write_text("years of work")
    code = f"""
spark.range(3).write.mode("overwrite").parquet("{precious}")
print("rows", spark.read.parquet("{precious}").count())
for how in ["USING csv", ""]:
    try:
        spark.sql(f"INSERT OVERWRITE LOCAL DIRECTORY '{precious}' {{how}} SELECT 1")
    except Exception as error:
        assert "on the emulator's own machine" in str(error)
print("host", spark.read.text("file://{precious}").first().value)
"""
    create_cluster(project)
    own_extensions = SESSION.replace("builder", 'builder.config("spark.sql.extensions", "")')
    as_job = ended(project, submit(project, own_extensions + code))
    as_batch = gcloud(f"dataproc batches submit pyspark {upload(project, SESSION + code)}")
    for printed in [as_job, as_batch]:
        assert "rows 3" in printed and "host years of work" in printed
    assert [path.name for path in precious.iterdir()] == ["thesis.txt"]


def test_hive_fails_with_the_parsers_message_unless_it_is_to_go_on(project, gcloud):
    create_cluster(project)
    printed = gcloud("dataproc jobs submit hive --cluster=c1 -e 'SELEKT nonsense'", code=1)
    assert (
        "Job failed with message [[PARSE_SYNTAX_ERROR] Syntax error at or near 'SELEKT'" in printed
    )
    statements = queries("select * from nowhere", "select concat('went ', 'on')")
    assert "went on" in ended(
        project, submit_job(project, hiveJob=statements | {"continueOnFailure": True})
    )
    assert "[TABLE_OR_VIEW_NOT_FOUND]" in failure(project, submit_job(project, hiveJob=statements))


def test_a_pig_job_fails_unless_a_rule_scripts_it(project, gcloud):
    create_cluster(project)
    pig = "dataproc jobs submit pig --cluster=c1 -e 'sh echo'"
    assert "{match: {type: pig}, outcome: succeed}" in gcloud(pig, code=1)
    project.control("/rules", match={"type": "pig"}, outcome="succeed")
    assert "Simulated" in gcloud(pig)


def test_two_jobs_write_tables_at_once(project):
    create_cluster(project)
    code = """
import sys, time
own, other = sys.argv[1:]
spark.range(5).selectExpr("id", "id % 2 as odd").write.partitionBy("odd").saveAsTable(own)
while not spark.catalog.tableExists(other):
    time.sleep(0.1)
spark.range(7).write.saveAsTable(own + "_more")
"""
    jobs = [submit(project, SESSION + code, args=names) for names in [["a", "b"], ["b", "a"]]]
    for job in jobs:
        ended(project, job)
    counts = "print([spark.table(it).count() for it in ['a', 'b', 'a_more', 'b_more']])"
    assert "[5, 5, 7, 7]" in pyspark(project, counts)


def test_every_kind_of_change_to_the_catalog_outlasts_its_metastore(project):
    create_cluster(project)
    changes = queries(
        "create database kept",
        "alter database kept set dbproperties ('team' = 'ops')",
        "create database dropped",
        "create table dropped.t (x int)",
        "drop database dropped cascade",
        "create table kept.old (x int) partitioned by (p string)",
        "alter table kept.old add partition (p = 'a/b') partition (p = 'B') partition (p = 'c')",
        "insert into kept.old partition (p = 'B') values (7)",
        "alter table kept.old drop partition (p = 'c')",
        "alter table kept.old partition (p = 'B') rename to partition (p = 'D')",
        "alter table kept.old rename to kept.new",
        "create view kept.v as select x + 1 as y from kept.new",
        "create function kept.up as 'org.apache.hadoop.hive.ql.udf.generic.GenericUDFUpper'",
    )
    ended(project, submit_job(project, hiveJob=changes))
    snapshot = f"/_emulator/v1/projects/{project.id}/snapshot"
    saved = project.server.call(snapshot)
    ended(project, submit_job(project, hiveJob=queries("drop database kept cascade")))
    assert send(project.server, "PUT", snapshot, saved)[0] == 200

    look = """
for query in ["show databases", "show tables in kept", "show partitions kept.new",
              "describe database extended kept", "select kept.up('y'), y from kept.v"]:
    print([tuple(row) for row in spark.sql(query).collect()])
"""
    printed = pyspark(project, look)
    assert "[('default',), ('kept',)]" in printed and "(team,ops)" in printed
    assert "[('kept', 'new', False), ('kept', 'v', False)]" in printed
    assert "[('p=D',), ('p=a%2Fb',)]" in printed and "[('Y', 8)]" in printed


def test_iceberg_and_avro_come_from_spark_jars(project):
    catalog = {
        "spark:spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark:spark.sql.catalog.lake.type": "hive",
        "hive:hive.metastore.warehouse.dir": f"gs://{project.id}/warehouse",
    }
    create_cluster(project, properties=catalog, softwareConfig={"optionalComponents": ["ICEBERG"]})
    write = """
spark.range(4).writeTo("lake.default.numbers").create()
spark.range(2, 6).write.format("avro").save("/incoming")
"""
    pyspark(project, write, jarFileUris=["file:///usr/lib/spark/external/spark-avro.jar"])
    assert any(".parquet" in name for name in objects(project, "warehouse/numbers/data/"))
    merge = """
spark.read.format("avro").load("/incoming").createTempView("incoming")
spark.sql("MERGE INTO lake.default.numbers n USING incoming i ON n.id = i.id "
          "WHEN NOT MATCHED THEN INSERT *")
print("ids", sorted(row.id for row in spark.table("lake.default.numbers").collect()))
"""
    assert "ids [0, 1, 2, 3, 4, 5]" in pyspark(project, merge)


def test_delta_tables_on_cloud_storage_and_hdfs_go_from_job_to_job(project):
    create_cluster(project, softwareConfig={"optionalComponents": ["DELTA", "ICEBERG"]})
    table = f"gs://{project.id}/numbers"
    few = {"spark.databricks.delta.snapshotPartitions": "1"}
    write = f"""
spark.range(4).write.format("delta").save("{table}")
spark.range(1, 2).write.format("delta").saveAsTable("doomed")
"""
    pyspark(project, write, properties=few)
    code = f"""
spark.sql(f"DELETE FROM delta.`{table}` WHERE id = {{spark.table('doomed').first().id}}")
print("ids", sorted(row.id for row in spark.read.format("delta").load("{table}").collect()))
"""
    assert "ids [0, 2, 3]" in pyspark(project, code, properties=few)


def test_cluster_properties_and_log_levels_reach_a_job(project):
    properties = {
        "core:fs.defaultFS": f"gs://{project.id}",
        "core:team": "a <b> & c",
        "mapred:mapreduce.task.timeout": "1234",
        "hive:hive.exec.max.dynamic.partitions": "77",
    }
    create_cluster(project, properties=properties)
    code = """
spark.range(1).write.csv("/out")
spark.range(1).write.csv("hdfs://c1-m/out")
assert spark.read.csv("hdfs:///out").count() == 1
names = ["team", "mapreduce.task.timeout", "hive.exec.max.dynamic.partitions"]
print([spark._jsc.hadoopConfiguration().get(name) for name in names])
for name in ["com.example", "com.example.chatty"]:
    spark._jvm.org.slf4j.LoggerFactory.getLogger(name).info(f"hello from {name}.")
"""
    levels = {"org.apache.spark.scheduler": "INFO", "com.example.chatty": "ERROR"}
    printed = pyspark(project, code, loggingConfig={"driverLogLevels": levels})
    assert "['a <b> & c', '1234', '77']" in printed and objects(project, "out/part-")
    assert "INFO DAGScheduler" in printed and "INFO SparkContext" not in printed
    assert "hello from com.example." in printed and "com.example.chatty" not in printed


def test_hdfs_behaves_as_hdfs_does(project):
    create_cluster(project)
    code = """
Path = spark._jvm.org.apache.hadoop.fs.Path
fs = Path("/").getFileSystem(spark._jsc.hadoopConfiguration())
def write(stream):
    stream.writeBytes("line\\n")
    stream.close()
def refusal(call):
    try:
        call()
    except Exception as error:
        return str(error)

write(fs.create(Path("in/a")))
write(fs.append(Path("in/a")))
assert "already exists" in refusal(lambda: fs.create(Path("in/a"), False))
assert "not a directory" in refusal(lambda: fs.mkdirs(Path("in/a/b")))
assert "UnknownHost" in refusal(lambda: spark.read.text("hdfs://other-m/in"))
assert not fs.rename(Path("in"), Path("in/within"))
assert not fs.rename(Path("in/a"), Path("/nowhere/a"))
assert not fs.delete(Path("/"), True)

stream = spark.readStream.text("hdfs://c1-m.c.p.internal:8020/user/root/in").writeStream
stream.trigger(availableNow=True).option("checkpointLocation", "hdfs://c1-m/at")
stream.start("/out", "text").awaitTermination()
assert spark.read.text("/out").count() == 2
assert fs.delete(Path("in/a"), False) and fs.isDirectory(Path("/user/root/in"))
"""
    pyspark(project, code)
    buckets = project.server.call(f"/storage/v1/b?project={project.id}")["items"]
    assert not [it for it in buckets if "volume" in it["name"]]


def test_a_missing_file_is_named(project):
    create_cluster(project)
    missing = "gs://spark-lib/bigquery/spark-bigquery-with-dependencies_2.13-0.34.0.jar"
    for fields in [{"jarFileUris": [missing]}, {"properties": {"spark.jars": missing}}]:
        assert f"File not found: {missing}" in failure(project, submit(project, "pass", **fields))
    in_image = "file:///usr/lib/spark/jars/spark-3.5-bigquery-0.42.0.jar"
    job = submit(project, "pass", jarFileUris=[in_image])
    assert f"File not found: {in_image}" in failure(project, job)


USERS_JAR = """
import java.nio.file.*;
import org.apache.hadoop.conf.Configuration;

public class Greeter extends org.apache.hadoop.hive.ql.exec.UDF {
  public String evaluate(String name) { return "hello " + name; }

  public static void main(String[] args) throws Exception {
    String greeting = new Configuration().get("greeting");
    System.out.println(greeting + " " + args[0] + " " + Files.readString(Path.of("lists/names")));
  }
}
"""


def test_hadoop_and_hive_jobs_get_their_jars_and_archives(project, gcloud, tmp_path):
    (tmp_path / "Greeter.java").write_text(USERS_JAR)
    [jars] = spark_python(3).parents[1].glob("lib/python3.??/site-packages/pyspark/jars")
    javac = [require("javac"), "--release=11", "-proc:none", "-cp", f"{jars}/*", "Greeter.java"]
    subprocess.run(javac, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(tmp_path / "greeter.jar", "w") as jar:
        jar.write(tmp_path / "Greeter.class", "Greeter.class")
    with zipfile.ZipFile(tmp_path / "lists.zip", "w") as archive:
        archive.writestr("names", "Ada")
    gcloud(f"storage buckets create gs://{project.id}")
    gcloud(f"storage cp greeter.jar lists.zip gs://{project.id}")
    jar = f"gs://{project.id}/greeter.jar"
    create_cluster(project)

    copy = {"mainClass": "org.apache.hadoop.fs.FsShell", "args": ["-cp", jar, "/greeter.jar"]}
    ended(project, submit_job(project, hadoopJob=copy))
    greet = {
        "mainJarFileUri": "/greeter.jar",
        "args": ["Greeter", "dear"],
        "archiveUris": [f"gs://{project.id}/lists.zip#lists"],
        "properties": {"greeting": "hello"},
    }
    assert "hello dear Ada" in ended(project, submit_job(project, hadoopJob=greet))
    call = queries("create temporary function greet as 'Greeter'", "select greet('Bo')")
    assert "hello Bo" in ended(project, submit_job(project, hiveJob=call | {"jarFileUris": [jar]}))
