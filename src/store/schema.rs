//! The SQLite file: its tables, and opening it.

use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};

pub const FILE: &str = "state.db";
const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;

/// From each version to the next, starting from an empty file.
const MIGRATIONS: [&str; 2] = [
    "CREATE TABLE alarms (device TEXT, alarm TEXT, record TEXT NOT NULL, PRIMARY KEY (device, alarm));
     CREATE TABLE devices (device TEXT PRIMARY KEY, remembered TEXT NOT NULL);
     CREATE TABLE journal (number INTEGER PRIMARY KEY, device TEXT NOT NULL, event TEXT NOT NULL);
     CREATE TABLE outbox (number INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload TEXT NOT NULL, retain INTEGER NOT NULL);",
    "CREATE TABLE calls (number INTEGER PRIMARY KEY, receiver TEXT NOT NULL, event TEXT NOT NULL);",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it has format version {0}, and this offkilter reads {FORMAT_VERSION}; upgrade offkilter"
    )]
    TooNew(u32),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            // `Unknown` is SQLite's plain error, such as for a table that is gone.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => Self::Damaged(error.to_string()),
            Some(_) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub fn version(connection: &Connection) -> Result<u32, Error> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > FORMAT_VERSION { Err(Error::TooNew(version)) } else { Ok(version) }
}

pub fn open(folder: &Path) -> Result<Connection, Error> {
    let connection = Connection::open(folder.join(FILE))?;
    // Alarms wait for the commit, so somebody else's lock must not hold it up for long.
    connection.busy_timeout(std::time::Duration::from_millis(200))?;
    let version = version(&connection)?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152;")?;
    for (migration, next) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        // The checkpoint makes the file a store by itself, for whoever copies it alone.
        connection.execute_batch(&format!(
            "BEGIN; {migration} PRAGMA user_version = {next}; COMMIT; PRAGMA wal_checkpoint;"
        ))?;
    }
    check(&connection).map(|()| connection)
}

pub fn check(connection: &Connection) -> Result<(), Error> {
    match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
        _ if version(connection)? == 0 => Err(Error::Damaged("it is empty".into())),
        verdict if verdict == "ok" => Ok(()),
        verdict => Err(Error::Damaged(verdict)),
    }
}

/// For reading only. It needs no room for a shared-memory file, and waits out somebody's lock.
pub fn open_on_a_full_disk(folder: &Path) -> Result<Connection, Error> {
    let connection = Connection::open(folder.join(FILE))?;
    connection.busy_timeout(std::time::Duration::from_secs(10))?;
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    // Without tables there is nothing to read, and nothing damaged either.
    if version(&connection)? == 0 {
        Err(Error::Unavailable("it cannot be set up".into()))
    } else {
        Ok(connection)
    }
}

pub fn open_to_read(folder: &Path) -> Result<Connection, Error> {
    let connection =
        Connection::open_with_flags(folder.join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    version(&connection).map(|_| connection)
}

/// Keeps a damaged store for a post-mortem, in place of any earlier one.
pub fn set_aside(folder: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        // Whatever cannot be moved makes the next attempt fail, which is reported.
        let _ = std::fs::rename(
            folder.join(format!("{FILE}{suffix}")),
            folder.join(format!("damaged-{FILE}{suffix}")),
        );
    }
}
