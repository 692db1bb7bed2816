//! The whole state of the emulator as one persistent value: cloning it is a snapshot, dropping a
//! clone is a rollback, and comparing two gives the rows to store.

mod list_index;
mod project;
mod table;
mod timers;
mod txn;
mod view;

use std::sync::Arc;

pub use project::{Clock, ProjectRow};
pub use table::{Resource, Row, Table};
use timers::{Timer, Timers};
pub use txn::{Inputs, Txn};
pub use view::{Caller, View};

use crate::api::Time;
use crate::sim::dataproc::autoscaling::{AutoscalerRow, PolicyRow};
use crate::sim::dataproc::clusters::{ActivityRow, ClusterRow};
use crate::sim::dataproc::history::TimelineRow;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::dataproc::metrics::samples::SampleRow;
use crate::sim::dataproc::processes::ProcessRow;
use crate::sim::dataproc::scheduler::Schedulers;
use crate::sim::dataproc::serverless::batches::BatchRow;
use crate::sim::dataproc::serverless::sessions::SessionRow;
use crate::sim::dataproc::serverless::templates::SessionTemplateRow;
use crate::sim::dataproc::workflows::{TemplateRow, WorkflowRow};
use crate::sim::platform::iam::IamRow;
use crate::sim::platform::idempotency::RequestIdRow;
use crate::sim::platform::logs::{ChunkRow, JournalIndex};
use crate::sim::platform::operations::OperationRow;
use crate::sim::platform::quotas::QuotaRow;
use crate::sim::platform::rules::RuleRow;
use crate::sim::platform::storage::{BucketRow, ExportRow, ObjectRow, StorageIndex};

/// What is derived from the rows. It is never stored: loading the rows rebuilds it.
#[derive(Clone, Default)]
pub struct Index {
    timers: Timers,
    pub schedulers: Schedulers,
    pub storage: StorageIndex,
    pub journal: JournalIndex,
    /// By project.
    pub sample_counts: imbl::OrdMap<Arc<str>, usize>,
}

/// A row as it is stored. A record with no `json` says that the row is gone.
#[derive(Debug)]
pub struct Record {
    pub table: &'static str,
    pub key: Arc<str>,
    pub json: Option<String>,
}

/// Ties a row type to its table.
pub trait Stored: Sized {
    const TABLE: TableId;

    fn table(world: &mut World) -> (&mut Table<Self>, &mut Index);
}

macro_rules! tables {
    ($($table:ident: $row:ident,)*) => {
        #[derive(Clone, Default)]
        pub struct World {
            $(pub $table: Table<$row>,)*
            pub index: Index,
        }

        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(non_camel_case_types)]
        pub enum TableId {
            $($table,)*
        }

        $(impl Stored for $row {
            const TABLE: TableId = TableId::$table;

            fn table(world: &mut World) -> (&mut Table<Self>, &mut Index) {
                (&mut world.$table, &mut world.index)
            }
        })*

        impl World {
            /// The names of the tables, in the order in which their rows must be loaded.
            pub const TABLES: &[&str] = &[$(stringify!($table)),*];

            pub fn load(&mut self, table: &str, json: &str) -> serde_json::Result<()> {
                match table {
                    $(stringify!($table) => self.put(serde_json::from_str::<$row>(json)?),)*
                    _ => return Err(serde::de::Error::custom(format!("unknown table '{table}'"))),
                }
                // Only settled clusters are ever stored.
                while self.index.schedulers.take_unsettled().is_some() {}
                Ok(())
            }

            pub fn changes_since(&self, earlier: &Self) -> Vec<Record> {
                let mut records = Vec::new();
                $(records.extend(self.$table.changes_since(&earlier.$table).map(|(key, row)| {
                    Record::new(stringify!($table), key, row)
                }));)*
                records
            }

            pub fn records_under(&self, prefix: &str) -> Vec<Record> {
                let mut records = Vec::new();
                $(records.extend(self.$table.under(prefix).map(|row| Record::new(stringify!($table), row.key(), Some(row))));)*
                records
            }

            /// Adds the rows of `other` whose keys start with `prefix`.
            fn copy(&mut self, other: &Self, prefix: &str) {
                $(other.$table.under(prefix).for_each(|row| self.put(row.clone()));)*
            }

            /// Removes every row whose key starts with `prefix`.
            fn clear(&mut self, prefix: &str) {
                $(for row in self.$table.clone().under(prefix) {
                    self.remove::<$row>(row.key());
                })*
                self.index.journal.forget(crate::api::names::project_of(prefix));
            }
        }

        impl TableId {
            fn wake(self, key: &str, txn: &mut Txn) {
                match self {
                    $(Self::$table => txn.$table.find(key).cloned().expect("timers derive from rows").wake(txn),)*
                }
            }
        }
    };
}

// A table's name is part of the stored format. Clusters come before the jobs that occupy them.
tables! {
    projects: ProjectRow,
    buckets: BucketRow,
    objects: ObjectRow,
    exports: ExportRow,
    clusters: ClusterRow,
    activities: ActivityRow,
    jobs: JobRow,
    policies: PolicyRow,
    autoscalers: AutoscalerRow,
    templates: TemplateRow,
    workflows: WorkflowRow,
    batches: BatchRow,
    sessions: SessionRow,
    session_templates: SessionTemplateRow,
    operations: OperationRow,
    receipts: RequestIdRow,
    iam_policies: IamRow,
    rules: RuleRow,
    quotas: QuotaRow,
    log_chunks: ChunkRow,
    samples: SampleRow,
    timeline: TimelineRow,
    processes: ProcessRow,
}

impl Record {
    fn new<R: Row>(table: &'static str, key: &Arc<str>, row: Option<&R>) -> Self {
        let json = row.map(|row| serde_json::to_string(row).expect("rows are plain data"));
        Self { table, key: key.clone(), json }
    }
}

impl World {
    pub fn clock(&self, project: &str) -> Clock {
        self.projects.find(&ProjectRow::key_for(project)).map(|row| row.clock).unwrap_or_default()
    }

    /// The wall-clock time at which something next comes due in `project`.
    pub fn next_alarm(&self, project: &str) -> Option<Time> {
        let due = self.index.timers.first(project)?.at;
        self.clock(project).wall_time_of(due)
    }

    /// The wall-clock time of the last transaction in `project`, if its clock is running.
    pub fn last_change(&self, project: &str) -> Option<Time> {
        let row = self.projects.find(&ProjectRow::key_for(project))?;
        row.clock.wall_time_of(row.reached)
    }

    pub fn projects_with_timers(&self) -> impl Iterator<Item = &str> {
        self.index.timers.projects()
    }

    fn put<R: Row + Stored>(&mut self, row: R) {
        self.replace(&row.key().clone(), Some(row));
    }

    fn remove<R: Row + Stored>(&mut self, key: &Arc<str>) {
        self.replace::<R>(key, None);
    }

    fn replace<R: Row + Stored>(&mut self, key: &Arc<str>, new: Option<R>) {
        let (table, index) = R::table(self);
        table.replace(key, new, |old, new| {
            index.timers.replace(key, old.and_then(Timer::of), new.and_then(Timer::of));
            R::reindex(index, old, new);
        });
    }
}
