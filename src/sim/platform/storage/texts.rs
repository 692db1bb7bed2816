//! Scripted output. One text can be megabytes long and be printed by many attempts of many jobs, so
//! it is stored once and they refer to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sim::{Row, Txn, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct TextRow {
    id: Arc<str>,
    text: Arc<str>,
}

impl Row for TextRow {
    fn key(&self) -> &Arc<str> {
        &self.id
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextId(Arc<str>);

impl TextId {
    /// Stores `text` as whole lines, unless `id` has it already.
    pub fn keep_as(txn: &mut Txn, id: &str, text: &Arc<str>) -> Self {
        let id = Arc::<str>::from(id);
        if txn.texts.find(&id).is_none() {
            let is_whole = text.is_empty() || text.ends_with('\n');
            let text = if is_whole { text.clone() } else { [text, "\n"].concat().into() };
            txn.put(TextRow { id: id.clone(), text });
        }
        Self(id)
    }

    pub fn keep(txn: &mut Txn, text: &str) -> Self {
        let id = txn.serial().to_string();
        Self::keep_as(txn, &id, &text.into())
    }

    pub fn read(&self, world: &World) -> Arc<str> {
        world.texts.find(&self.0).map(|row| row.text.clone()).unwrap_or_default()
    }

    pub fn check(&self, world: &World) -> Result<(), String> {
        world
            .texts
            .find(&self.0)
            .map(drop)
            .ok_or_else(|| format!("its scripted output '{}' is missing", self.0))
    }
}
