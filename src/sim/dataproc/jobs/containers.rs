//! The containers that a job asks for, sized from its properties and then its cluster's.

use super::JobRow;
use crate::api::v1::Job;
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::clusters::pools::Pool;
use crate::sim::dataproc::scheduler::{ContainerRequest, Lane, Partition};
use crate::sim::platform::program::{Framework, Program, Role, parse_size_mb};
use crate::yarn::{Calculator, Resources};

/// The driver's container, or why no node could ever hold it.
pub fn driver(
    cluster: &ClusterRow,
    job: &Job,
    calculator: Calculator,
) -> Result<ContainerRequest, String> {
    let config = cluster.config();
    // A job from before the cluster gained its driver group has no scheduling config.
    let Some(asked) = job
        .driver_scheduling_config
        .filter(|it| cluster.has_driver_group() && it.memory_mb > 0 && it.vcores > 0)
    else {
        return Ok(ContainerRequest::new(
            Role::Driver,
            Lane::Masters,
            config.master_driver_size(),
            1,
        ));
    };
    let size = Resources {
        memory_mb: asked.memory_mb.unsigned_abs().into(),
        vcores: asked.vcores.unsigned_abs().into(),
    };
    check_size(cluster, Pool::is_driver, size, calculator)?;
    Ok(ContainerRequest::new(Role::Driver, Lane::Drivers, size, 1))
}

/// The memory that the program's driver has: its container's, or on a master its heap and overhead.
pub fn driver_memory_mb(cluster: &ClusterRow, row: &JobRow) -> u64 {
    let container = row
        .requests()
        .iter()
        .rfind(|request| request.role.is_vital() && request.lane != Lane::Masters);
    let settings =
        Settings { cluster, program: &Program { framework: Framework::Spark, ..row.program() } };
    container
        .map_or_else(|| settings.process("spark.driver", 1024).2, |request| request.size)
        .memory_mb
}

fn check_size(
    cluster: &ClusterRow,
    pools: impl Fn(&Pool) -> bool,
    size: Resources,
    calculator: Calculator,
) -> Result<(), String> {
    let groups = cluster.config().groups().filter(|(pool, _)| pools(pool));
    let offers: Vec<_> = groups.map(|(_, group)| cluster.config().node_capacity(group)).collect();
    match offers.iter().max_by_key(|offer| offer.memory_mb) {
        Some(largest) if !offers.iter().any(|offer| calculator.fits(size, *offer)) => Err(format!(
            "The driver needs {size}, which is more than any node can offer: the largest has {largest}. \
             Ask for less, or use a larger machine type."
        )),
        _ => Ok(()),
    }
}

/// The containers of the job's YARN application, its master first; or why the application is refused.
pub fn application(
    cluster: &ClusterRow,
    program: &Program,
    calculator: Calculator,
) -> Result<Vec<ContainerRequest>, String> {
    let settings = Settings { cluster, program };
    let on_workers = |role, memory_mb, vcores, count| {
        ContainerRequest::new(role, Lane::Workers, Resources { memory_mb, vcores }, count)
    };
    Ok(match program.framework {
        _ if cluster.is_virtual() => Vec::new(),
        Framework::Client => Vec::new(),
        Framework::Spark => spark(&settings, calculator)?,
        Framework::MapReduce => vec![
            on_workers(
                Role::ApplicationMaster,
                settings.size("yarn.app.mapreduce.am.resource.mb", 1536),
                settings.cores("yarn.app.mapreduce.am.resource.cpu-vcores"),
                1,
            ),
            on_workers(
                Role::Executor,
                settings.size("mapreduce.map.memory.mb", 1024),
                settings.cores("mapreduce.map.cpu.vcores"),
                settings.number("mapreduce.job.maps").unwrap_or(2),
            ),
        ],
        Framework::Flink => vec![
            on_workers(
                Role::ApplicationMaster,
                settings.size("jobmanager.memory.process.size", 1600),
                1,
                1,
            ),
            on_workers(
                Role::Executor,
                settings.size("taskmanager.memory.process.size", 1728),
                1,
                settings.number("parallelism.default").unwrap_or(1),
            ),
        ],
    })
}

/// Every container of every attempt is placed and logged, so their product has a limit.
pub fn check_total(
    cluster: &ClusterRow,
    program: &Program,
    workers: &Partition,
    attempts: u64,
) -> Result<(), String> {
    const MAX_CONTAINERS: u64 = 1_000_000;
    let requests = application(cluster, program, workers.calculator()).unwrap_or_default();
    let fitting =
        |it: &ContainerRequest| it.waiting.min(workers.capacity().memory_mb / it.size.memory_mb);
    let containers: u64 = requests.iter().map(fitting).sum();
    if containers * attempts > MAX_CONTAINERS {
        return Err(format!(
            "The job could start {containers} containers in each of {attempts} attempts, but the emulator \
             simulates at most {MAX_CONTAINERS} for one job. Ask for fewer executors or restarts."
        ));
    }
    Ok(())
}

fn spark(settings: &Settings, calculator: Calculator) -> Result<Vec<ContainerRequest>, String> {
    if settings.text("spark.master").is_some_and(|master| master.starts_with("local")) {
        return Ok(Vec::new());
    }
    let config = settings.cluster.config();
    let mut requests = Vec::new();
    if settings.text("spark.submit.deployMode") == Some("cluster") {
        let (_, _, size) = settings.process("spark.driver", 1024);
        check_size(
            settings.cluster,
            |pool| config.worker_pools().contains(pool),
            size,
            calculator,
        )?;
        requests.push(ContainerRequest::new(Role::ClusterModeDriver, Lane::Workers, size, 1));
    } else if !settings
        .text("spark.yarn.unmanagedAM.enabled")
        .map_or(settings.cluster.has_driver_group(), |it| it == "true")
    {
        requests.push(ContainerRequest::new(
            Role::ApplicationMaster,
            Lane::Workers,
            settings.process("spark.yarn.am", 512).2,
            1,
        ));
    }

    let (heap, overhead, size) = settings.process("spark.executor", 1024);
    if let Some(max) = config
        .number("yarn:yarn.scheduler.maximum-allocation-mb")
        .filter(|max| size.memory_mb > *max)
    {
        return Err(format!(
            "java.lang.IllegalArgumentException: Required executor memory ({heap} MB), offHeap memory (0) MB, \
             overhead ({overhead} MB), and PySpark memory (0 MB) is above the max threshold ({max} MB) of this cluster!"
        ));
    }
    let counts = [
        "spark.executor.instances",
        "spark.dynamicAllocation.minExecutors",
        "spark.dynamicAllocation.initialExecutors",
    ];
    let executors = counts.into_iter().filter_map(|key| settings.number(key)).max().unwrap_or(2);
    requests.push(ContainerRequest::new(Role::Executor, Lane::Workers, size, executors));
    Ok(requests)
}

struct Settings<'a> {
    cluster: &'a ClusterRow,
    program: &'a Program<'a>,
}

impl Settings<'_> {
    /// The heap, the overhead and the container of a Spark process. Spark adds a tenth of the heap, and at least 384 MB.
    fn process(&self, name: &str, default_mb: u64) -> (u64, u64, Resources) {
        let heap = self.size(&[name, ".memory"].concat(), default_mb);
        let overhead = self.size(&[name, ".memoryOverhead"].concat(), (heap / 10).max(384));
        (
            heap,
            overhead,
            Resources {
                memory_mb: heap + overhead,
                vcores: self.cores(&[name, ".cores"].concat()),
            },
        )
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.program.property(self.cluster.inherited_properties(), key)
    }

    /// The caps here and on sizes keep the sums over all jobs far from overflow.
    fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.trim().parse::<u64>().ok().map(|number| number.min(100_000))
    }

    fn cores(&self, key: &str) -> u64 {
        self.number(key).unwrap_or(1).max(1)
    }

    fn size(&self, key: &str, default_mb: u64) -> u64 {
        self.text(key).and_then(parse_size_mb).unwrap_or(default_mb).clamp(1, 1 << 26)
    }
}
