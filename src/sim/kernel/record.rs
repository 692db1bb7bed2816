use std::sync::Arc;

use serde::Serialize;

/// A row as it is stored. A record with no `json` says that the row is gone.
#[derive(Debug)]
pub struct Record {
    pub kind: &'static str,
    pub key: Arc<str>,
    pub json: Option<String>,
}

impl Record {
    pub fn new(kind: &'static str, key: &Arc<str>, row: Option<&impl Serialize>) -> Self {
        let json = row.map(|row| serde_json::to_string(row).expect("rows are plain data"));
        Self { kind, key: key.clone(), json }
    }
}
