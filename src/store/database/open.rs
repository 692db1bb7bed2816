//! Opening the database: bringing it to the present format, and settling what a crash left.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::TryStreamExt;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection as _, SqliteConnection};
use tokio::runtime::Handle;

use super::{Connection, Database, READ_SLICE, commit};
use crate::store::format_1::OldRows;

impl Database {
    pub async fn open(path: &Path) -> Result<Self> {
        let opened = async {
            // With a write-ahead log, NORMAL survives the death of the process. A power cut can
            // lose the last commits, but leaves the file whole.
            let options = SqliteConnectOptions::new()
                .filename(path)
                .create_if_missing(true)
                .pragma("locking_mode", "EXCLUSIVE")
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Normal)
                .row_buffer_size(READ_SLICE)
                .disable_statement_logging();
            let mut sqlite = options.connect().await?;
            migrate(&mut sqlite).await?;
            recover(&mut sqlite).await?;
            let connection = Connection { sqlite, unfinished: Vec::new() };
            Ok(Self {
                connection: Some(connection).into(),
                next_commit_id: 1.into(),
                runtime: Handle::current(),
            })
        };
        // sqlx repeats an error's cause in each layer above it.
        let opened = opened.await.map_err(|error: anyhow::Error| anyhow!("{}", error.root_cause()));
        opened.with_context(|| format!("cannot open the database {}", path.display()))
    }
}

/// In one transaction, so that a kill or a failure leaves the older format as it was.
async fn migrate(sqlite: &mut SqliteConnection) -> Result<()> {
    let mut transaction = sqlite.begin().await?;
    match sqlx::migrate!().run_direct(None, &mut *transaction, false).await {
        Err(MigrateError::VersionMissing(_)) => bail!("a newer version of the emulator wrote it"),
        result => result?,
    }
    let has_format_1 =
        sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'rows')");
    if has_format_1.fetch_one(&mut *transaction).await? {
        convert_format_1(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
}

async fn convert_format_1(sqlite: &mut SqliteConnection) -> Result<()> {
    let mut old = OldRows::default();
    let mut rows =
        sqlx::query_as::<_, (String, String)>("SELECT kind, json FROM rows").fetch(&mut *sqlite);
    while let Some((kind, json)) = rows.try_next().await? {
        old.add(&kind, json);
    }
    drop(rows);
    sqlx::query("DROP TABLE rows").execute(&mut *sqlite).await?;
    for slice in old.convert().map_err(|cause| anyhow!("{cause}"))?.chunks(READ_SLICE) {
        for mut statement in commit::statements_for(slice) {
            statement.build().execute(&mut *sqlite).await?;
        }
    }
    Ok(())
}

/// Finishes the large commits that were accepted, and drops the others.
async fn recover(sqlite: &mut SqliteConnection) -> sqlx::Result<()> {
    for id in sqlx::query_scalar("SELECT commit_id FROM accepted").fetch_all(&mut *sqlite).await? {
        while !commit::apply_slice(sqlite, id).await? {}
    }
    // With no condition, SQLite would write even to an empty table.
    sqlx::query("DELETE FROM staged WHERE position >= 0").execute(sqlite).await.map(drop)
}
