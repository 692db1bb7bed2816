//! The one pipeline that a Dataproc call goes through, whichever transport brought it:
//! seed the project, apply faults, check IAM, run the method, and log the call.

use std::time::Instant;

use bytes::Bytes;
use scopeguard::ScopeGuard;

use super::Server;
use super::methods::{Action, Answer, Method, Prepared, Transport};
use crate::api::names::{check_project, project_of};
use crate::api::{Code, Status};
use crate::sim::platform::{iam, logs, rules};
use crate::sim::{Caller, Txn, View};

impl Server {
    /// `request` is the method's input as protobuf.
    pub(super) async fn call(
        &self,
        method: &'static Method,
        transport: Transport,
        caller: Caller,
        request: Bytes,
    ) -> Answer {
        let started = Instant::now();
        let Prepared { resource, action } = method.prepare(request.clone(), transport)?;
        if !resource.starts_with("projects/") {
            return Err(Status::invalid(format!(
                "Resource name '{resource}' must start with 'projects/PROJECT'."
            )));
        }
        let project = project_of(&resource);
        check_project(project)?;
        let id = || method.subject_id(&resource, &request);
        let (time, is_plain) = self.engine.read(&caller, |view| {
            let has_fault = rules::has_fault(view, project, method.name, id);
            (view.now(project), !has_fault && !view.needs_seeding(project))
        });
        let log = |error: Option<&Status>| {
            method.counters.add(started.elapsed(), error.is_some());
            self.requests.record(project, time, method, transport, &request, error);
        };
        // A client that times out ends this future.
        let abandoned = scopeguard::guard((), |()| {
            log(Some(&Code::Cancelled.with("The client gave up before the reply.")))
        });
        let answer = if is_plain {
            self.perform(method, &resource, caller, action).await
        } else {
            Box::pin(self.perform_with_faults(method, &resource, id(), caller, action)).await
        };
        ScopeGuard::into_inner(abandoned);
        log(answer.as_ref().err());
        if self.engine.settings().storage_endpoint.is_some() {
            Box::pin(self.engine.exported()).await;
        }
        answer
    }

    /// Claiming a fault is a write, so racing calls get it exactly as often as its rule says.
    /// That write also seeds a project on its first use.
    async fn perform_with_faults(
        &self,
        method: &'static Method,
        resource: &str,
        id: String,
        caller: Caller,
        action: Action,
    ) -> Answer {
        let claim = self.engine.write(project_of(resource), caller.clone(), move |txn| {
            Ok(rules::claim_fault(txn, method.name, &id))
        });
        let fault = claim.await?.unwrap_or_default();
        if !fault.after_apply {
            fault.strike().await?;
        }
        let reply = self.perform(method, resource, caller, action).await?;
        if fault.after_apply {
            fault.strike().await?;
        }
        Ok(reply)
    }

    async fn perform(
        &self,
        method: &'static Method,
        resource: &str,
        caller: Caller,
        action: Action,
    ) -> Answer {
        let authorize = |view: &View| {
            method.permission.map_or(Ok(()), |permission| iam::require(view, permission, resource))
        };
        match action {
            Action::Read(read) => {
                self.engine.read(&caller, |view| authorize(view).and_then(|()| read(view)))
            }
            Action::Write(write) => {
                self.engine.read(&caller, authorize)?;
                let target = resource.to_owned();
                let audited = move |txn: &mut Txn| logs::audited(txn, method.name, &target, write);
                self.engine.write(project_of(resource), caller, audited).await
            }
        }
    }
}

impl rules::Fault {
    /// The delay is real time, since it is there to trip a client's own timeouts.
    async fn strike(&self) -> Result<(), Status> {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        self.error.clone().map_or(Ok(()), Err)
    }
}
