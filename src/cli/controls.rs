//! The control API as subcommands, so that shell tests need no curl.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

use super::remote::Remote;
use super::status::Report;
use super::{clients, config};

#[derive(Args)]
pub struct On<T: Args> {
    #[command(flatten)]
    remote: Remote,
    /// The project to act on [default: yours, or test-project]
    #[arg(long, env = "DATAPROC_EMULATOR_PROJECT", global = true)]
    project: Option<String>,
    #[command(flatten)]
    what: T,
}

#[derive(Subcommand)]
pub enum Control {
    /// Say what a project is doing, why its work waits, and what has failed lately
    Status(On<Status>),
    /// Forget a project: its resources, buckets, rules and clock
    Reset(On<Nothing>),
    /// Show, freeze, resume or advance a project's clock
    Clock(On<Choice<Clock>>),
    /// List, add or remove rules for outcomes and call faults
    Rules(On<Choice<Rules>>),
    /// Print the calls that a project has received, as JSON
    Requests(On<Requests>),
    /// End a held job or batch, or let a held cluster or session come up
    Finish(On<Finish>),
    /// Save a project to a file, or restore it
    Snapshot(On<Snapshot>),
}

#[derive(Args)]
pub struct Nothing {}

#[derive(Args)]
pub struct Choice<T: Subcommand> {
    #[command(subcommand)]
    action: Option<T>,
}

#[derive(Subcommand)]
pub enum Clock {
    /// Stop the clock, now or at a time such as 2030-01-01T00:00:00Z
    Freeze { time: Option<String> },
    /// Let the clock run on from where it is
    Resume,
    /// Move the clock on by a duration such as 90s, 30m or 2h
    Advance { duration: String },
}

#[derive(Subcommand)]
pub enum Rules {
    /// List the rules and how often each has fired (the default)
    List,
    /// Add the rules in a YAML or JSON file, or with `-` in stdin
    Add { file: PathBuf },
    /// Remove one rule, or all of them
    Remove { id: Option<String> },
}

#[derive(Args)]
pub struct Status {
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Requests {
    /// Only calls to this method, such as SubmitJob or 'Create*'
    #[arg(long, default_value = "*")]
    method: String,
    /// Also storage, tokens, the proxy, refused calls and unknown routes
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Finish {
    #[arg(value_parser = ["job", "batch", "cluster", "session"], ignore_case = true)]
    kind: String,
    id: String,
    /// Such as succeed, fail or oom [default: as scripted]
    #[arg(long)]
    outcome: Option<String>,
    /// The cause of a failure
    #[arg(long)]
    message: Option<String>,
}

#[derive(Args)]
pub struct Snapshot {
    #[arg(value_parser = ["save", "restore"])]
    action: String,
    file: PathBuf,
}

impl Control {
    pub fn execute(self) -> Result<ExitCode> {
        let reply = match self {
            Self::Status(on) => {
                let status = on.call(Method::GET, "/status", json!({}))?;
                if !on.what.json {
                    write!(std::io::stdout(), "{}", Report(serde_json::from_value(status)?))?;
                    return Ok(ExitCode::SUCCESS);
                }
                Ok(status)
            }
            Self::Reset(on) => on.call(Method::POST, ":reset", json!({})),
            Self::Clock(on) => match &on.what.action {
                None => on.call(Method::GET, "/clock", json!({})),
                Some(Clock::Freeze { time }) => {
                    on.call(Method::POST, "/clock:freeze", json!({"time": time}))
                }
                Some(Clock::Resume) => on.call(Method::POST, "/clock:resume", json!({})),
                Some(Clock::Advance { duration }) => {
                    on.call(Method::POST, "/clock:advance", json!({"duration": duration}))
                }
            },
            Self::Rules(on) => match &on.what.action {
                None | Some(Rules::List) => on.call(Method::GET, "/rules", json!({})),
                Some(Rules::Add { file }) => {
                    on.call(Method::POST, "/rules", json!(config::read_rules(file)?))
                }
                Some(Rules::Remove { id: Some(id) }) => {
                    on.call(Method::DELETE, &format!("/rules/{}", escape(id)), json!({}))
                }
                Some(Rules::Remove { id: None }) => on.call(Method::DELETE, "/rules", json!({})),
            },
            Self::Requests(on) => on.call(
                Method::GET,
                &format!("/requests?method={}&all={}", escape(&on.what.method), on.what.all),
                json!({}),
            ),
            Self::Finish(on) => {
                let Finish { kind, id, outcome, message } = &on.what;
                let kind = kind.to_lowercase();
                let path = format!(
                    "/{kind}{}/{}:finish",
                    if kind == "batch" { "es" } else { "s" },
                    escape(id)
                );
                on.call(Method::POST, &path, json!({"outcome": outcome, "message": message}))
            }
            Self::Snapshot(on) => on.snapshot().map(|()| json!({})),
        }?;
        if reply != json!({}) {
            writeln!(std::io::stdout(), "{reply:#}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl<T: Args> On<T> {
    fn path(&self, control: &str) -> String {
        format!(
            "/_emulator/v1/projects/{}{control}",
            self.project.clone().unwrap_or_else(|| clients::PROJECT.chosen())
        )
    }

    fn call(&self, method: Method, control: &str, body: Value) -> Result<Value> {
        Ok(self.remote.send(method, &self.path(control), body.to_string())?.json()?)
    }
}

impl On<Snapshot> {
    fn snapshot(&self) -> Result<()> {
        let (path, file) = (self.path("/snapshot"), &self.what.file);
        if self.what.action == "restore" {
            let content =
                File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
            return self.remote.send(Method::PUT, &path, content).map(drop);
        }
        // An earlier snapshot is replaced only by a complete one.
        let mut response = self.remote.send(Method::GET, &path, "")?;
        let mut save = || -> Result<_> {
            let mut partial =
                tempfile::NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
            response.copy_to(&mut partial)?;
            Ok(partial.persist(file)?)
        };
        save().with_context(|| format!("cannot write {}", file.display())).map(drop)
    }
}

fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
