//! The one pipeline that a Dataproc call goes through, whichever transport brought it:
//! find the project, apply faults, check IAM, run the method, and log the call.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use scopeguard::ScopeGuard;

use super::Server;
use super::methods::{Action, Method, Prepared, Transport};
use crate::api::names::project_of;
use crate::api::{Code, Encoding, Result, Status};
use crate::engine::{off_the_workers_if, wall_clock};
use crate::sim::dataproc::audit;
use crate::sim::platform::{iam, rules};
use crate::sim::{Caller, Txn, World};

/// A call that has been decoded.
struct Call<'a> {
    method: &'static Method,
    resource: &'a str,
    caller: Caller,
    action: Action,
    encoding: Encoding,
}

impl Server {
    /// `request` is the method's input as protobuf.
    pub(super) async fn call(
        &self,
        method: &'static Method,
        transport: Transport,
        caller: Caller,
        request: Bytes,
        encoding: Encoding,
    ) -> Result<Bytes> {
        let started = Instant::now();
        let Prepared { resource, action } = method.prepare(request.clone(), transport)?;
        if !resource.starts_with("projects/") {
            return Err(Status::invalid(format!(
                "Resource name '{resource}' must start with 'projects/PROJECT'."
            )));
        }
        let project = project_of(&resource);
        let world = self.engine.world(project).await?;
        let time = world.project.clock.read(wall_clock());
        let log = |error: Option<&Status>| {
            method.counters.add(started.elapsed(), error.is_some());
            self.requests.record(project, time, method, transport, &request, error);
        };
        // A client that times out ends this future.
        let abandoned = scopeguard::guard((), |()| {
            log(Some(&Code::Cancelled.with("The client gave up before the reply.")))
        });
        let id = || method.subject_id(&resource, &request);
        let call = Call { method, resource: &resource, caller, action, encoding };
        let answer = if rules::has_fault(&world, method.name, id) {
            Box::pin(self.perform_with_fault(call, id())).await
        } else {
            self.perform(call, world).await
        };
        ScopeGuard::into_inner(abandoned);
        log(answer.as_ref().err());
        if self.engine.settings().storage_endpoint.is_some() {
            Box::pin(self.engine.exported(project)).await;
        }
        answer
    }

    /// Claiming a fault is a write, so racing calls get it exactly as often as its rule says.
    async fn perform_with_fault(&self, call: Call<'_>, id: String) -> Result<Bytes> {
        let (project, method) = (project_of(call.resource), call.method.name);
        let claim = self.engine.write(project, call.caller.clone(), move |txn| {
            Ok(rules::claim_fault(txn, method, &id))
        });
        let fault = claim.await?.unwrap_or_default();
        if !fault.after_apply {
            fault.strike().await?;
        }
        let reply = self.perform(call, self.engine.world(project).await?).await?;
        if fault.after_apply {
            fault.strike().await?;
        }
        Ok(reply)
    }

    async fn perform(&self, call: Call<'_>, world: Arc<World>) -> Result<Bytes> {
        let Call { method, resource, caller, action, encoding } = call;
        let view = self.engine.view(&world, &caller);
        method.permission.map_or(Ok(()), |permission| iam::require(&view, permission, resource))?;
        match action {
            Action::Read { read, effort } => {
                off_the_workers_if(effort.is_long_in(&world), || Ok(read(&view)?.encode(encoding)))
            }
            Action::Write(write) => {
                drop(world);
                let target = resource.to_owned();
                let audited = move |txn: &mut Txn| {
                    Ok(audit::audited(txn, method.name, &target, write)?.encode(encoding))
                };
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
