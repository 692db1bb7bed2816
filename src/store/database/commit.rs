//! Atomic commits of any size. A small one is one SQLite transaction. A large one would hold the
//! connection for seconds, so it is staged in slices, accepted by one insert, and applied in slices.

use std::iter::Peekable;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sqlx::{Connection as _, QueryBuilder, Sqlite, SqliteConnection};

use super::Database;
use crate::sim::kernel::Record;

const SLICE_RECORDS: usize = 512;
const SLICE_BYTES: usize = 512 * 1024;
/// Each statement is a round trip to SQLite's thread, so records go in groups.
const RECORDS_PER_STATEMENT: usize = 64;

/// A record, and the scope that it is in.
pub type Change = (Arc<str>, Record);

impl Database {
    /// Empties the `cleared` scopes and then stores `changes`: all of that, or none.
    pub fn commit(
        &self,
        cleared: &[Arc<str>],
        changes: impl Iterator<Item = sqlx::Result<Change>>,
    ) -> sqlx::Result<()> {
        let mut changes = changes.peekable();
        let first = next_slice(&mut changes)?;
        if cleared.is_empty() && changes.peek().is_none() {
            return self.take_turn(async |sqlite| write(sqlite, &first).await);
        }
        let id = self.next_commit_id.fetch_add(1, Relaxed);
        if let Err(error) = self.stage(id, cleared, first, changes) {
            // If this fails too, the next start removes them.
            let discard = sqlx::query("DELETE FROM staged WHERE commit_id = ?").bind(id);
            _ = self.take_turn(async |sqlite| discard.execute(sqlite).await);
            return Err(error);
        }
        loop {
            match self.take_turn(async |sqlite| apply_slice(sqlite, id).await) {
                Ok(false) => {}
                Ok(true) => return Ok(()),
                // The commit stands. Whoever next needs the database finishes it, or gets the error.
                Err(_) => break,
            }
        }
        self.connection.blocking_lock().iter_mut().for_each(|it| it.unfinished.push(id));
        Ok(())
    }

    fn stage(
        &self,
        id: i64,
        cleared: &[Arc<str>],
        mut slice: Vec<Change>,
        mut rest: Peekable<impl Iterator<Item = sqlx::Result<Change>>>,
    ) -> sqlx::Result<()> {
        for scope in cleared {
            let clear = sqlx::query("INSERT INTO staged (commit_id, scope, key) VALUES (?, ?, '')");
            self.take_turn(async |sqlite| clear.bind(id).bind(&**scope).execute(sqlite).await)?;
        }
        while !slice.is_empty() {
            let statements = slice.chunks(RECORDS_PER_STATEMENT).map(|group| {
                let mut insert =
                    QueryBuilder::new("INSERT INTO staged (commit_id, scope, kind, key, json) ");
                insert.push_values(group, |mut row, (scope, record)| {
                    row.push_bind(id)
                        .push_bind(&**scope)
                        .push_bind(record.kind)
                        .push_bind(&*record.key)
                        .push_bind(&record.json);
                });
                insert
            });
            let statements = statements.collect();
            self.take_turn(async |sqlite| run_together(sqlite, statements).await)?;
            slice = next_slice(&mut rest)?;
        }
        let accept = sqlx::query("INSERT INTO accepted VALUES (?)").bind(id);
        self.take_turn(async |sqlite| accept.execute(sqlite).await.map(drop))
    }
}

fn next_slice(
    changes: &mut impl Iterator<Item = sqlx::Result<Change>>,
) -> sqlx::Result<Vec<Change>> {
    let mut slice = Vec::new();
    let mut bytes = 0;
    while slice.len() < SLICE_RECORDS
        && bytes < SLICE_BYTES
        && let Some(change) = changes.next().transpose()?
    {
        bytes += change.1.json.as_ref().map_or(0, String::len);
        slice.push(change);
    }
    Ok(slice)
}

async fn write(sqlite: &mut SqliteConnection, changes: &[Change]) -> sqlx::Result<()> {
    run_together(sqlite, statements_for(changes)).await
}

pub(super) fn statements_for(changes: &[Change]) -> Vec<QueryBuilder<Sqlite>> {
    let (written, removed): (Vec<_>, Vec<_>) =
        changes.iter().partition(|(_, record)| record.json.is_some());
    let upserts = written.chunks(RECORDS_PER_STATEMENT).map(|group| {
        let mut upsert = QueryBuilder::new("INSERT INTO records (scope, kind, key, json) ");
        upsert.push_values(group, |mut row, (scope, record)| {
            row.push_bind(&**scope)
                .push_bind(record.kind)
                .push_bind(&*record.key)
                .push_bind(&record.json);
        });
        upsert.push(" ON CONFLICT DO UPDATE SET json = excluded.json");
        upsert
    });
    let tables = removed.chunk_by(|a, b| a.0 == b.0 && a.1.kind == b.1.kind);
    let deletes = tables.flat_map(|table| table.chunks(RECORDS_PER_STATEMENT)).map(|group| {
        let (scope, first) = group[0];
        let mut delete = QueryBuilder::new("DELETE FROM records WHERE scope = ");
        delete.push_bind(&**scope).push(" AND kind = ").push_bind(first.kind).push(" AND key IN (");
        let mut keys = delete.separated(", ");
        group.iter().for_each(|(_, record)| _ = keys.push_bind(&*record.key));
        delete.push(")");
        delete
    });
    upserts.chain(deletes).collect()
}

async fn run_together(
    sqlite: &mut SqliteConnection,
    mut statements: Vec<QueryBuilder<Sqlite>>,
) -> sqlx::Result<()> {
    // One statement is a transaction by itself.
    if let [only] = &mut statements[..] {
        return only.build().execute(sqlite).await.map(drop);
    }
    let mut transaction = sqlite.begin().await?;
    for statement in &mut statements {
        statement.build().execute(&mut *transaction).await?;
    }
    transaction.commit().await
}

/// Moves the first part of an accepted commit into `records`. Returns whether none is left.
pub(super) async fn apply_slice(sqlite: &mut SqliteConnection, id: i64) -> sqlx::Result<bool> {
    let next = sqlx::query_as(
        "SELECT position, iif(kind IS NULL, scope), ifnull(octet_length(json), 0) FROM staged WHERE commit_id = ? ORDER BY position LIMIT ?",
    );
    let next: Vec<(i64, Option<String>, i64)> =
        next.bind(id).bind(SLICE_RECORDS as i64).fetch_all(&mut *sqlite).await?;
    match next.first() {
        None => {
            sqlx::query("DELETE FROM accepted WHERE commit_id = ?")
                .bind(id)
                .execute(sqlite)
                .await?;
            return Ok(true);
        }
        Some((position, Some(cleared), _)) => clear_slice(sqlite, cleared, *position).await?,
        Some((first, None, _)) => {
            let mut bytes = 0;
            let fitting = next.iter().take_while(|(.., length)| {
                bytes += *length as usize;
                bytes <= SLICE_BYTES
            });
            move_slice(sqlite, id, fitting.last().map_or(*first, |(position, ..)| *position))
                .await?;
        }
    }
    Ok(false)
}

async fn clear_slice(
    sqlite: &mut SqliteConnection,
    scope: &str,
    position: i64,
) -> sqlx::Result<()> {
    let delete = sqlx::query(
        "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE scope = ? LIMIT ?)",
    );
    let deleted = delete.bind(scope).bind(SLICE_RECORDS as i64).execute(&mut *sqlite).await?;
    if deleted.rows_affected() < SLICE_RECORDS as u64 {
        sqlx::query("DELETE FROM staged WHERE position = ?").bind(position).execute(sqlite).await?;
    }
    Ok(())
}

async fn move_slice(
    sqlite: &mut SqliteConnection,
    id: i64,
    last_position: i64,
) -> sqlx::Result<()> {
    let mut transaction = sqlite.begin().await?;
    for statement in [
        "INSERT INTO records SELECT scope, kind, key, json FROM staged WHERE commit_id = ?1 AND position <= ?2 AND json NOT NULL
         ON CONFLICT DO UPDATE SET json = excluded.json",
        "DELETE FROM records WHERE (scope, kind, key) IN
         (SELECT scope, kind, key FROM staged WHERE commit_id = ?1 AND position <= ?2 AND json IS NULL)",
        "DELETE FROM staged WHERE commit_id = ?1 AND position <= ?2",
    ] {
        sqlx::query(statement).bind(id).bind(last_position).execute(&mut *transaction).await?;
    }
    transaction.commit().await
}
