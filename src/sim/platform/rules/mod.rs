//! Rules: scripts for the resources that match, and faults for the calls that match.
//! The oldest rule that matches and is not used up is the one that fires.

mod rule;

use std::sync::Arc;
use std::time::Duration;

pub use rule::{Rule, check_method};
use serde::{Deserialize, Serialize};

use super::script::{Candidate, ScriptedOutcome, Span};
use crate::api::names::last_segment;
use crate::api::{Code, Result, Status};
use crate::sim::{Row, Txn, World};

/// Every call and workload is tried against each.
const MAX_RULES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct RuleRow {
    /// `projects/PROJECT/rules/ID`, with the id padded so that keys sort by age.
    key: Arc<str>,
    pub rule: Arc<Rule>,
    pub fired: u64,
    pub is_seeded: bool,
}

impl Row for RuleRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

impl RuleRow {
    pub fn id(&self) -> &str {
        last_segment(&self.key).trim_start_matches('0')
    }
}

pub fn of<'a>(world: &'a World, project: &str) -> impl Iterator<Item = &'a RuleRow> + use<'a> {
    world.rules.under(&["projects/", project, "/"].concat())
}

pub fn add(txn: &mut Txn, rule: Rule, is_seeded: bool) -> Result<RuleRow> {
    rule.check()?;
    if of(txn, txn.project()).nth(MAX_RULES - 1).is_some() {
        return Err(Status::invalid(format!("A project can have at most {MAX_RULES} rules.")));
    }
    let serial = txn.serial();
    let row = RuleRow {
        key: format!("projects/{}/rules/{serial:020}", txn.project()).into(),
        rule: rule.into(),
        fired: 0,
        is_seeded,
    };
    txn.put(row.clone());
    Ok(row)
}

/// Returns those that went.
pub fn remove(txn: &mut Txn, is_doomed: impl Fn(&RuleRow) -> bool) -> Vec<RuleRow> {
    let rows: Vec<_> = of(txn, txn.project()).filter(|row| is_doomed(row)).cloned().collect();
    rows.iter().for_each(|row| txn.delete_row::<RuleRow>(&row.key));
    rows
}

/// What a resource that starts now will do. Its own labels win over the rule, field by field.
pub fn script_for(txn: &mut Txn, candidate: &Candidate) -> ScriptedOutcome {
    let own = ScriptedOutcome::from_labels(candidate.subject, candidate.labels).unwrap_or_default();
    match fire(txn, |rule| rule.applies_to(candidate)) {
        Some(rule) => own.or(rule.script()),
        None => own,
    }
}

#[derive(Default)]
pub struct Fault {
    pub error: Option<Status>,
    pub delay: Duration,
    pub after_apply: bool,
}

/// `id` is that of the resource that the call is about, which takes some work to find.
pub fn has_fault(world: &World, project: &str, method: &str, id: impl Fn() -> String) -> bool {
    !world.rules.is_empty()
        && first_live(world, project, |rule| rule.applies_to_call(method, &id)).is_some()
}

pub fn claim_fault(txn: &mut Txn, method: &str, id: &str) -> Option<Fault> {
    let rule = fire(txn, |rule| rule.applies_to_call(method, || id.into()))?;
    let error = |code: Code| {
        code.with(
            rule.message
                .clone()
                .unwrap_or_else(|| format!("A rule of the emulator failed this call to {method}.")),
        )
    };
    let delay = if let Some(Span::For(delay)) = rule.delay { delay } else { Duration::ZERO };
    Some(Fault { error: rule.error.map(error), delay, after_apply: rule.after_apply == Some(true) })
}

fn first_live<'a>(
    world: &'a World,
    project: &str,
    applies: impl Fn(&Rule) -> bool,
) -> Option<&'a RuleRow> {
    of(world, project)
        .find(|row| row.rule.times.is_none_or(|times| row.fired < times) && applies(&row.rule))
}

fn fire(txn: &mut Txn, applies: impl Fn(&Rule) -> bool) -> Option<Arc<Rule>> {
    let row = first_live(txn, txn.project(), applies).filter(|_| !txn.is_seeding)?.clone();
    let rule = row.rule.clone();
    txn.put(RuleRow { fired: row.fired + 1, ..row });
    Some(rule)
}
