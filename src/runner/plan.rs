//! What a JVM is told to run, and with which settings. `Plan.java` has the other side.

use itertools::Itertools;
use serde::Serialize;

use super::child::Child;
use super::files::{Files, file_uri};
use super::jvm::Directory;
use super::{Runner, logging};
use crate::api::StringMap;
use crate::sim::dataproc::spark::processes::ProcessRow;
use crate::sim::dataproc::spark::{Disk, METASTORE_URIS, Tool};

pub const SPARK_SUBMIT: &str = "org.apache.spark.deploy.SparkSubmit";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub main_class: Option<String>,
    pub args: Vec<String>,
    pub jars: Vec<String>,
    pub archives: Vec<String>,
    pub hadoop: StringMap,
    pub hive: StringMap,
    pub log4j: StringMap,
}

impl Plan {
    pub fn spark_arguments(properties: &StringMap) -> impl Iterator<Item = String> {
        properties.iter().flat_map(|(key, value)| ["--conf".into(), format!("{key}={value}")])
    }

    pub async fn send_to(&self, jvm: &mut Child) -> serde_json::Result<()> {
        jvm.say(&serde_json::to_vec(self)?).await;
        jvm.end_input();
        Ok(())
    }
}

/// The loopback ports of a workload.
#[derive(Clone, Copy)]
pub struct Ports {
    pub metastore: Option<u16>,
    pub connect: Option<u16>,
}

pub fn settings<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> StringMap {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl Runner {
    pub(super) fn plan(
        &self,
        row: &ProcessRow,
        files: Files,
        directory: &Directory,
        ports: Ports,
    ) -> Plan {
        let submission = &*row.submission;
        let site = &submission.site;
        let mut plan = Plan {
            hadoop: site.hadoop.clone(),
            hive: site.hive.clone(),
            log4j: logging::of_driver(submission),
            ..Plan::default()
        };
        plan.hadoop.insert("fs.defaultFS".into(), site.default_file_system());
        plan.hadoop.extend(self.file_systems(&site.disk));
        plan.hadoop.extend(local_map_reduce(directory));
        if let Some(port) = ports.metastore {
            plan.hive.insert(METASTORE_URIS.into(), format!("thrift://127.0.0.1:{port}"));
        }
        if submission.tool == Tool::Hadoop {
            let (main_class, args) = (submission.class.clone(), submission.args.clone());
            let jars = files.main.into_iter().chain(files.jars).collect();
            return Plan { main_class, args, jars, archives: files.archives, ..plan };
        }
        let mut properties = self.spark_properties(row, directory, ports, &plan.hive);
        self.add_files(&mut properties, &files, &site.jars);
        let class = submission.class.iter().flat_map(|class| ["--class".into(), class.clone()]);
        let args = Plan::spark_arguments(&properties)
            .chain(class)
            .chain([files.main.unwrap_or("spark-internal".into())])
            .chain(submission.args.clone())
            .collect();
        Plan { main_class: Some(SPARK_SUBMIT.into()), args, ..plan }
    }

    /// The settings that put `gs://`, `hdfs://` and `scratch:` into the emulator's storage.
    pub(super) fn file_systems(&self, disk: &Disk) -> StringMap {
        let options = &self.options;
        let mut all = settings([
            ("fs.gs.emulator.endpoint", options.storage_url()),
            ("fs.gs.emulator.token", options.token()),
            ("fs.hdfs.emulator.hosts", &disk.hosts.join(",")),
            ("fs.hdfs.emulator.volume", &disk.volume),
        ]);
        // Otherwise it follows `gs://`, so that one property redirects both for remote executors.
        if options.storage_endpoint.is_some() {
            all.insert("fs.hdfs.emulator.endpoint".into(), options.own_url.clone());
        }
        for (scheme, class) in [("gs", "CloudStorage"), ("hdfs", "Volume"), ("scratch", "Volume")] {
            let class_named = |name| format!("dataproc.emulator.storage.{name}");
            all.insert(format!("fs.{scheme}.impl"), class_named(class));
            all.insert(
                format!("fs.AbstractFileSystem.{scheme}.impl"),
                class_named("FileContextAdapter"),
            );
        }
        all
    }

    fn spark_properties(
        &self,
        row: &ProcessRow,
        directory: &Directory,
        ports: Ports,
        hive: &StringMap,
    ) -> StringMap {
        let (submission, master) = (&*row.submission, self.options.master.as_deref());
        let mut all = settings([
            ("spark.master", master.unwrap_or("local[2]")),
            ("spark.ui.enabled", "false"),
            ("spark.sql.catalogImplementation", "hive"),
            ("spark.eventLog.enabled", &row.writes_event_log.to_string()),
            ("spark.eventLog.dir", &format!("file://{}", directory.events().display())),
            ("spark.eventLog.rolling.enabled", "false"),
            ("spark.eventLog.compress", "false"),
        ]);
        // Spark reads hive-site.xml once for each JVM, which may have been before it was written.
        all.extend(hive.iter().map(|(key, value)| (format!("spark.hadoop.{key}"), value.clone())));
        all.extend(submission.site.spark.clone());
        if let Some(port) = ports.connect {
            all.extend(settings([
                ("spark.connect.grpc.binding.address", "127.0.0.1"),
                ("spark.connect.grpc.binding.port", &port.to_string()),
            ]));
            all.extend(
                self.options
                    .token
                    .clone()
                    .map(|it| ("spark.connect.authenticate.token".into(), it)),
            );
        }
        all
    }

    fn add_files(&self, properties: &mut StringMap, files: &Files, image_jars: &[String]) {
        let mut jars = files.jars.clone();
        if self.options.master.is_some() {
            let on_class_path = self.spark.image_jars(image_jars).chain([&self.spark.support_jar]);
            jars.extend(on_class_path.map(|jar| file_uri(jar, None)));
        }
        // Image 2.1 names a listener that only Google's build of Spark has.
        let given = properties.remove("spark.extraListeners").unwrap_or_default();
        let own = given
            .split(',')
            .filter(|it| !it.is_empty() && !it.starts_with("com.google.cloud.spark."));
        let links = (!files.archives.is_empty()).then_some("dataproc.emulator.ArchiveLinks");
        let lists = [
            (
                "spark.extraListeners",
                own.chain(links).chain(["dataproc.emulator.HostGuard$Installer"]).join(","),
            ),
            ("spark.jars", jars.join(",")),
            ("spark.submit.pyFiles", files.python.join(",")),
            ("spark.files", files.plain.join(",")),
            ("spark.archives", files.archives.join(",")),
        ];
        properties.extend(
            lists
                .into_iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(key, list)| (key.into(), list)),
        );
    }
}

fn local_map_reduce(directory: &Directory) -> StringMap {
    let scratch = directory.scratch().display().to_string();
    settings([
        ("mapreduce.framework.name", "local"),
        ("hadoop.tmp.dir", &scratch),
        ("mapreduce.jobtracker.staging.root.dir", &scratch),
        // By default a job is seen to end only after seconds.
        ("mapreduce.client.completion.pollinterval", "50"),
        ("mapreduce.client.progressmonitor.pollinterval", "50"),
    ])
}
