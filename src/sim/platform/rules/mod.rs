//! Rules: scripts for the resources that match, and faults for the calls that match.
//! The oldest rule that matches and is not used up is the one that fires.

mod rule;

use std::sync::Arc;
use std::time::Duration;

pub use rule::{Rule, check_method};
use serde::{Deserialize, Serialize};

use super::script::{Candidate, ScriptedOutcome, Span};
use super::storage::TextId;
use crate::api::{Code, Result, Status};
use crate::sim::{Row, Txn, World};

/// Every call and workload is tried against each.
const MAX_RULES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct RuleRow {
    /// The id, padded so that keys sort by age.
    key: Arc<str>,
    pub rule: Arc<Rule>,
    pub is_seeded: bool,
}

/// How often a rule has fired. A rule can have megabytes of output, which a count must not store again.
#[derive(Clone, Serialize, Deserialize)]
pub struct FiringsRow {
    key: Arc<str>,
    count: u64,
}

impl Row for RuleRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

impl Row for FiringsRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

impl RuleRow {
    pub fn fired(&self, world: &World) -> u64 {
        world.rule_firings.find(&self.key).map_or(0, |row| row.count)
    }

    pub fn id(&self) -> &str {
        self.key.trim_start_matches('0')
    }
}

pub fn add(txn: &mut Txn, rule: Rule, is_seeded: bool) -> Result<RuleRow> {
    rule.check()?;
    if txn.rules.len() >= MAX_RULES {
        return Err(Status::invalid(format!("A project can have at most {MAX_RULES} rules.")));
    }
    let serial = txn.serial();
    let row = RuleRow { key: format!("{serial:020}").into(), rule: rule.into(), is_seeded };
    txn.put(row.clone());
    Ok(row)
}

/// Returns how many went.
pub fn remove(txn: &mut Txn, is_doomed: impl Fn(&RuleRow) -> bool) -> usize {
    let keys: Vec<_> =
        txn.rules.all().filter(|row| is_doomed(row)).map(|row| row.key.clone()).collect();
    for key in &keys {
        txn.delete_row::<RuleRow>(key);
        txn.delete_row::<FiringsRow>(key);
    }
    keys.len()
}

/// If the seeded rules are as they were in `earlier`, they get back their counts, and their place
/// among those added since.
pub fn keep_unchanged_seeds(txn: &mut Txn, earlier: &World) {
    fn seeded(world: &World) -> impl Iterator<Item = &RuleRow> {
        world.rules.all().filter(|row| row.is_seeded)
    }
    if seeded(txn).map(|row| &row.rule).eq(seeded(earlier).map(|row| &row.rule)) {
        remove(txn, |row| row.is_seeded);
        for row in seeded(earlier) {
            txn.put(row.clone());
            txn.put(FiringsRow { key: row.key.clone(), count: row.fired(earlier) });
        }
    }
}

/// What a resource that starts now will do. Its own labels win over the rule, field by field.
pub fn script_for(txn: &mut Txn, candidate: &Candidate) -> ScriptedOutcome {
    let own = ScriptedOutcome::from_labels(candidate.subject, candidate.labels).unwrap_or_default();
    match fire(txn, |rule| rule.applies_to(candidate)) {
        Some(row) => {
            let output = row.rule.output.as_ref().map(|text| TextId::keep_as(txn, row.id(), text));
            own.or(ScriptedOutcome { output, ..row.rule.script() })
        }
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
pub fn has_fault(world: &World, method: &str, id: impl Fn() -> String) -> bool {
    !world.rules.is_empty() && first_live(world, |rule| rule.applies_to_call(method, &id)).is_some()
}

pub fn claim_fault(txn: &mut Txn, method: &str, id: &str) -> Option<Fault> {
    let rule = fire(txn, |rule| rule.applies_to_call(method, || id.into()))?.rule;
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

fn first_live(world: &World, applies: impl Fn(&Rule) -> bool) -> Option<&RuleRow> {
    world.rules.all().find(|row| {
        row.rule.times.is_none_or(|times| row.fired(world) < times) && applies(&row.rule)
    })
}

fn fire(txn: &mut Txn, applies: impl Fn(&Rule) -> bool) -> Option<RuleRow> {
    let row = first_live(txn, applies).filter(|_| !txn.is_seeding())?.clone();
    txn.put(FiringsRow { key: row.key.clone(), count: row.fired(txn).saturating_add(1) });
    Some(row)
}
