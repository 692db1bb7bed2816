//! What a real workload finds around it: file systems, a metastore, jars, and the settings of its
//! cluster or its serverless runtime.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::properties::{self, Destination};
use crate::api::StringMap;
use crate::api::names::{ClusterName, Location, last_segment};
use crate::api::v1::virtual_cluster_config::InfrastructureConfig;
use crate::api::v1::{Cluster, Component, EnvironmentConfig};
use crate::sim::Txn;
use crate::sim::catalog;
use crate::sim::kernel::stable_hash;
use crate::sim::platform::storage::{self, split_uri, volume_name};
use crate::sim::settings::LocalSpark;

const DEFAULT_FS: &str = "fs.defaultFS";
const EXTENSIONS: &str = "spark.sql.extensions";
const PIP_PACKAGES: &str = "dataproc:pip.packages";
const WAREHOUSE: &str = "hive.metastore.warehouse.dir";
pub const METASTORE_URIS: &str = "hive.metastore.uris";

/// The components that bring jars: how those jars' names start, which also names their properties.
pub(super) const TABLE_FORMATS: [(Component, &str); 2] =
    [(Component::Delta, "delta"), (Component::Iceberg, "iceberg")];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    pub disk: Disk,
    /// Absent if the user's settings name a metastore that is not the emulator's.
    pub metastore: Option<Metastore>,
    /// Those of `--spark-jars` that are on the class path.
    pub jars: Vec<String>,
    /// For pip.
    pub packages: Vec<String>,
    pub spark: StringMap,
    pub hadoop: StringMap,
    pub hive: StringMap,
    pub log4j: StringMap,
    pub environment: StringMap,
}

/// A cluster's HDFS, or the scratch space of a workload that has none.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Disk {
    pub volume: String,
    /// The names of the NameNode, with the usual one first. Scratch space has none.
    pub hosts: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Metastore {
    /// Its catalog is kept in this volume too.
    pub disk: Disk,
    /// A URI.
    pub warehouse: String,
}

impl Site {
    pub fn of_cluster(spark: &LocalSpark, name: &ClusterName, cluster: &Cluster) -> Self {
        let disk = Disk { volume: volume_name(&cluster.cluster_uuid), hosts: name_nodes(cluster) };
        let mut site = Self { disk, jars: spark.jars.clone(), ..Self::default() };
        for (component, name) in TABLE_FORMATS {
            if !cluster.has_component(component) {
                site.jars.retain(|jar| !jar.starts_with(name));
            } else if spark.has_jar(name) {
                let earlier = site.spark.remove(EXTENSIONS);
                site.inherit(catalog::property_set(name));
                let all = earlier.iter().chain(site.spark.get(EXTENSIONS)).join(",");
                site.spark.insert(EXTENSIONS.into(), all);
            }
        }
        if let Some(properties) = cluster.properties() {
            site.inherit(properties);
            let packages =
                properties.get(PIP_PACKAGES).into_iter().flat_map(|list| list.split(','));
            site.packages =
                packages.map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
        }
        site.with_metastore(name.location(), cluster.metastore_service())
    }

    /// Of the batch or session that has this UUID.
    pub fn of_serverless(
        spark: &LocalSpark,
        location: Location,
        uuid: &str,
        properties: &StringMap,
        environment: Option<&EnvironmentConfig>,
    ) -> Self {
        let disk = Disk { volume: volume_name(uuid), hosts: Vec::new() };
        let mut site = Self { disk, jars: spark.jars.clone(), ..Self::default() };
        site.inherit(properties);
        let peripherals = environment.and_then(|it| it.peripherals_config.as_ref());
        site.with_metastore(location, peripherals.map_or("", |it| &it.metastore_service))
    }

    /// Makes the buckets that it needs exist.
    pub(super) fn use_buckets(&self, txn: &mut Txn) {
        storage::use_bucket(txn, &self.disk.volume);
        if let Some(shared) =
            self.metastore.as_ref().filter(|it| it.disk.volume != self.disk.volume)
        {
            storage::use_bucket(txn, &shared.disk.volume);
            split_uri(&shared.warehouse).inspect(|(bucket, _)| storage::use_bucket(txn, bucket));
        }
    }

    pub fn default_file_system(&self) -> String {
        self.hadoop.get(DEFAULT_FS).cloned().unwrap_or_else(|| self.disk.root())
    }

    /// A path with no scheme is on the default file system, and never on the host.
    pub(super) fn qualify(&self, path: &str) -> String {
        if path.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains('/')) {
            return path.into();
        }
        let root = self.default_file_system();
        let root = root.strip_suffix('/').unwrap_or(&root);
        match path.strip_prefix('/') {
            Some(path) => format!("{root}/{path}"),
            None if root.starts_with("hdfs:") => format!("{root}/user/root/{path}"),
            None => format!("{root}/{path}"),
        }
    }

    fn inherit(&mut self, properties: &StringMap) {
        for (key, value) in properties {
            if let Some((destination, name)) = properties::route(key) {
                let settings = match destination {
                    Destination::Spark => &mut self.spark,
                    Destination::Hadoop => &mut self.hadoop,
                    Destination::Hive => &mut self.hive,
                    Destination::Log4j => &mut self.log4j,
                    Destination::Environment => &mut self.environment,
                };
                settings.insert(name.into(), value.clone());
            }
        }
    }

    /// `service` is empty if it names none, and then has a metastore of its own.
    fn with_metastore(mut self, location: Location, service: &str) -> Self {
        let metastore = if service.is_empty() {
            let path = self.hive.get(WAREHOUSE).map_or("/user/hive/warehouse", String::as_str);
            Metastore { disk: self.disk.clone(), warehouse: self.qualify(path) }
        } else {
            Metastore::of_service(location, service)
        };
        self.hive.entry(WAREHOUSE.into()).or_insert_with(|| metastore.warehouse.clone());
        let is_elsewhere =
            self.hive.get(METASTORE_URIS).is_some_and(|uris| !self.disk.is_named_in(uris));
        self.metastore = (!is_elsewhere).then_some(metastore);
        self
    }
}

impl Disk {
    pub fn root(&self) -> String {
        self.hosts.first().map_or("scratch:///".into(), |host| format!("hdfs://{host}"))
    }

    /// The object of the volume that an `hdfs:` or `scratch:` URI stands for.
    pub fn object_at<'a>(&self, uri: &'a str) -> Option<&'a str> {
        let path = uri.strip_prefix("hdfs:").or(uri.strip_prefix("scratch:"))?;
        let Some((host, path)) = path.strip_prefix("//").and_then(|it| it.split_once('/')) else {
            return path.strip_prefix('/');
        };
        (host.is_empty() || self.is_named_in(uri)).then_some(path)
    }

    /// Whether the host of `uri` is the cluster's master.
    pub fn is_named_in(&self, uri: &str) -> bool {
        let host = uri.split_once("://").and_then(|(_, rest)| rest.split(['.', ':', '/']).next());
        self.hosts.iter().any(|own| Some(own.as_str()) == host)
    }
}

impl Metastore {
    /// `service` is a full resource name, or an id at `location`.
    fn of_service(Location { project, region }: Location, service: &str) -> Self {
        let id = last_segment(service);
        let hash = stable_hash(&match service.find("projects/") {
            Some(start) => service[start..].into(),
            None => format!("projects/{project}/locations/{region}/services/{id}"),
        });
        let readable: String = id.chars().filter(char::is_ascii_alphanumeric).take(30).collect();
        Self {
            disk: Disk { volume: volume_name(&format!("{hash:016x}")), hosts: Vec::new() },
            warehouse: format!(
                "gs://gcs-bucket-{}-{hash:016x}/hive-warehouse",
                readable.to_lowercase()
            ),
        }
    }
}

/// With three masters, HDFS goes by the cluster's name. On GKE there is none.
fn name_nodes(cluster: &Cluster) -> Vec<String> {
    let masters = cluster.config.iter().flat_map(|config| &config.master_config);
    let mut hosts: Vec<_> = masters.flat_map(|group| group.instance_names.clone()).collect();
    if hosts.len() > 1 {
        hosts.insert(0, cluster.cluster_name.clone());
    }
    hosts
}

impl Cluster {
    pub fn properties(&self) -> Option<&StringMap> {
        let Some(on_gke) = &self.virtual_cluster_config else {
            return Some(&self.config.as_ref()?.software_config.as_ref()?.properties);
        };
        let InfrastructureConfig::KubernetesClusterConfig(it) =
            on_gke.infrastructure_config.as_ref()?;
        Some(&it.kubernetes_software_config.as_ref()?.properties)
    }

    pub(super) fn has_component(&self, component: Component) -> bool {
        let software = self.config.iter().flat_map(|config| &config.software_config);
        software.flat_map(|it| it.optional_components()).any(|it| it == component)
    }

    fn metastore_service(&self) -> &str {
        let on_gke = self
            .virtual_cluster_config
            .as_ref()
            .and_then(|it| it.auxiliary_services_config.as_ref());
        let config = on_gke.map_or(self.config.as_ref().map(|it| &it.metastore_config), |it| {
            Some(&it.metastore_config)
        });
        config.and_then(Option::as_ref).map_or("", |it| &it.dataproc_metastore_service)
    }
}
