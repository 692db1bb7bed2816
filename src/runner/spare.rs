//! A JVM runs one job and ends, so that no job can leave anything to the next. To save time, the
//! next one starts before its job is known, on the guess that this will be like the last.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Runner;
use super::jvm::{Directory, Jvm};
use super::launch::Launch;

/// With no job for this long, the spare may use the processor for what only some jobs need.
const LULL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Spare(Mutex<Option<Waiting>>);

struct Waiting {
    launch: Launch,
    jvm: Jvm,
    _expiry: AbortOnDropHandle<()>,
}

impl Spare {
    /// A spare for another kind of job ends, since the guess was wrong.
    pub async fn take_for(&self, launch: &Launch) -> Option<Jvm> {
        let mut waiting = self.0.lock().await.take()?;
        (waiting.launch == *launch && waiting.jvm.child.is_alive()).then_some(waiting.jvm)
    }
}

impl Runner {
    /// Starts a spare for a job like this one, unless there is one.
    pub(super) async fn expect_another(self: &Arc<Self>, launch: &Launch) {
        let mut spare = self.spare.0.lock().await;
        let is_there = spare.as_ref().is_some_and(|waiting| waiting.launch == *launch);
        if !is_there && !self.options.idle_time.is_zero() && launch.profile.can_start_early() {
            let started = self.start_spare(launch).await;
            *spare = started.inspect_err(|error| tracing::warn!("no spare JVM: {error:#}")).ok();
        }
    }

    async fn start_spare(self: &Arc<Self>, launch: &Launch) -> Result<Waiting> {
        let jvm = self.launch(launch.clone(), Directory::new()?).await?;
        let runner = self.clone();
        let expiry = tokio::spawn(async move {
            sleep(runner.options.idle_time).await;
            runner.spare.0.lock().await.take();
        });
        Ok(Waiting { launch: launch.clone(), jvm, _expiry: AbortOnDropHandle::new(expiry) })
    }

    pub(super) async fn warm_up_further_in_a_lull(self: Arc<Self>) {
        sleep(LULL).await;
        if self.workload_slots.available_permits() == self.options.max_processes
            && let Some(waiting) = &mut *self.spare.0.lock().await
        {
            waiting.jvm.child.say(b"\n").await;
        }
    }
}
