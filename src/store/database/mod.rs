//! SQLite. All projects share one connection, and take turns at it in slices of bounded size, so
//! none waits long for another. The methods block.

mod commit;
mod open;

use std::sync::atomic::AtomicI64;

pub use commit::Change;

use sqlx::sqlite::SqliteRow;
use sqlx::{Connection as _, Row as _, SqliteConnection};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

/// How many records are read in one turn.
const READ_SLICE: usize = 512;

pub struct Database {
    /// It serves waiters in order. Empty once it is closed.
    connection: Mutex<Option<Connection>>,
    next_commit_id: AtomicI64,
    runtime: Handle,
}

struct Connection {
    sqlite: SqliteConnection,
    /// Accepted commits that an error has left half applied. Nothing else may happen before them.
    unfinished: Vec<i64>,
}

/// A record as it is read.
pub struct StoredRecord(SqliteRow);

impl StoredRecord {
    pub fn scope(&self) -> &str {
        self.text("scope")
    }

    pub fn kind(&self) -> &str {
        self.text("kind")
    }

    pub fn key(&self) -> &str {
        self.text("key")
    }

    pub fn json(&self) -> &str {
        self.text("json")
    }

    fn text(&self, column: &str) -> &str {
        self.0.try_get(column).unwrap_or_default()
    }
}

impl Database {
    /// The records of projects themselves, of buckets, of their users and of the outbox.
    pub fn overview(&self) -> sqlx::Result<Vec<StoredRecord>> {
        let query = sqlx::query(
            "SELECT * FROM records WHERE kind IN ('projects', 'buckets', 'bucket_uses', 'exports')",
        );
        self.take_turn(async |sqlite| query.map(StoredRecord).fetch_all(sqlite).await)
    }

    pub fn kinds_in(&self, scope: &str) -> sqlx::Result<Vec<String>> {
        // It skips from each kind to the next, where DISTINCT would read every record.
        let query = sqlx::query_scalar(
            "WITH RECURSIVE kinds (kind) AS (
                SELECT min(kind) FROM records WHERE scope = ?1
                UNION ALL
                SELECT (SELECT min(kind) FROM records WHERE scope = ?1 AND kind > kinds.kind) FROM kinds WHERE kind NOT NULL
            ) SELECT kind FROM kinds WHERE kind NOT NULL",
        );
        self.take_turn(async |sqlite| query.bind(scope).fetch_all(sqlite).await)
    }

    /// In slices, in key order. Only their `key` and `json` are read.
    pub fn read<'a>(
        &'a self,
        scope: &'a str,
        kind: &'a str,
    ) -> impl Iterator<Item = sqlx::Result<Vec<StoredRecord>>> + 'a {
        let mut start = Some(String::new());
        std::iter::from_fn(move || {
            let query = sqlx::query(
                "SELECT key, json FROM records WHERE scope = ? AND kind = ? AND key >= ? ORDER BY key LIMIT ?",
            );
            let query = query.bind(scope).bind(kind).bind(start.take()?).bind(READ_SLICE as i64);
            let slice =
                self.take_turn(async |sqlite| query.map(StoredRecord).fetch_all(sqlite).await);
            start = slice
                .as_ref()
                .ok()
                .and_then(|slice| slice.get(READ_SLICE - 1))
                .map(|last| format!("{}\0", last.key()));
            Some(slice)
        })
    }

    pub fn needs_blob(&self, id: &str) -> sqlx::Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM records WHERE kind = 'blobs' AND key = ?)",
        );
        self.take_turn(async |sqlite| query.bind(id).fetch_one(sqlite).await)
    }

    pub fn close(&self) -> sqlx::Result<()> {
        self.runtime.block_on(async {
            match self.connection.lock().await.take() {
                Some(connection) => connection.sqlite.close().await,
                None => Ok(()),
            }
        })
    }

    fn take_turn<T>(
        &self,
        work: impl AsyncFnOnce(&mut SqliteConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        self.runtime.block_on(async {
            let mut guard = self.connection.lock().await;
            let Connection { sqlite, unfinished } =
                guard.as_mut().ok_or(sqlx::Error::PoolClosed)?;
            while let Some(id) = unfinished.last() {
                while !commit::apply_slice(sqlite, *id).await? {}
                unfinished.pop();
            }
            work(sqlite).await
        })
    }
}
