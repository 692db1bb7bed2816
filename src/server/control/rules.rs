use serde::Deserialize;
use serde_json::{Value, json};

use super::{Control, parse};
use crate::api::{Code, Result, Status};
use crate::sim::World;
use crate::sim::platform::rules::{self, Rule, RuleRow};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Several {
    rules: Vec<Rule>,
}

pub fn list(world: &World) -> Value {
    json!({"rules": world.rules.all().map(|row| show(world, row)).collect::<Vec<_>>()})
}

/// Takes one rule, a list, or `{"rules": [...]}`, and adds all of them or none.
pub async fn add(control: &Control<'_>, body: Value) -> Result<Value> {
    if body.get("rules").is_none() && !body.is_array() {
        let rule = parse(body)?;
        return control.write(|txn| rules::add(txn, rule, false).map(|row| show(txn, &row))).await;
    }
    let Several { rules } = parse(if body.is_array() { json!({"rules": body}) } else { body })?;
    let added = control.write(|txn| {
        let add = |(position, rule)| match rules::add(txn, rule, false) {
            Ok(row) => Ok(show(txn, &row)),
            Err(error) => Err(Status::invalid(format!("rules[{position}]: {error}"))),
        };
        rules.into_iter().enumerate().map(add).collect::<Result<Vec<_>>>()
    });
    Ok(json!({"rules": added.await?}))
}

/// One rule, or all.
pub async fn remove(control: &Control<'_>, id: Option<&str>) -> Result<Value> {
    let id = id.map(str::to_owned);
    control
        .write(move |txn| {
            match (rules::remove(txn, |row| id.as_ref().is_none_or(|id| id == row.id())), id) {
                (0, Some(id)) => Err(Code::NotFound.with(format!("Not found: Rule {id}"))),
                _ => Ok(json!({})),
            }
        })
        .await
}

pub fn show(world: &World, row: &RuleRow) -> Value {
    fn without_nulls(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(without_nulls);
        }
    }
    let mut json = json!(row.rule);
    without_nulls(&mut json);
    json["id"] = row.id().into();
    json["fired"] = row.fired(world).into();
    json
}
