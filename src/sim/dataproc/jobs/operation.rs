//! The operation of a job that was submitted as one.

use super::JobRow;
use crate::api::longrunning::Operation;
use crate::api::v1::JobMetadata;
use crate::api::v1::job_status::State;
use crate::api::{CachedMessage, Code, pack};
use crate::sim::Txn;
use crate::sim::platform::operations::{self, About, Owner};

/// Stores the job, and returns its operation.
pub(super) fn start(txn: &mut Txn, row: JobRow) -> CachedMessage<Operation> {
    let name = operations::new_name(txn, row.name.location());
    let metadata = JobMetadata {
        job_id: row.name.id().into(),
        status: Some(row.status().to_proto()),
        operation_type: "SUBMIT_JOB".into(),
        start_time: txn.now().stamp(),
    };
    let about = About {
        owner: Owner::Job(row.name.clone()),
        operation_type: metadata.operation_type.clone(),
        cluster_name: row.cluster().id().into(),
        labels: row.labels().into_owned(),
    };
    txn.put(JobRow { operation: Some(name.clone()), ..row });
    operations::start(txn, &name, about, &metadata)
}

pub fn show_status(txn: &mut Txn, row: &JobRow) {
    if let Some(operation) = &row.operation {
        let status = Some(row.status().to_proto());
        operations::update(txn, operation, |metadata: &mut JobMetadata| metadata.status = status);
    }
}

pub fn finish(txn: &mut Txn, row: &JobRow) {
    let Some(operation) = &row.operation else { return };
    let result = match row.state() {
        State::Done => Ok(pack(&row.to_proto())),
        State::Cancelled => {
            Err(Code::Cancelled.with(format!("Job {} was cancelled.", row.name.id())))
        }
        _ => Err(Code::Aborted.with(row.status().details.as_deref().unwrap_or_default())),
    };
    operations::finish(txn, operation, result);
}
