//! Opening the file: whose it is, its format, and its settings.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use consort_core::store::StoreError;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use crate::error::{Fault, Result};
use crate::file_checks::{FileIdentity, check_location, restrict_permissions};
use crate::index;
use crate::owners::Owners;

/// How long to wait for another process's commit.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// "Cnst", which the first migration writes into the file's header.
const APPLICATION_ID: i32 = 0x436e_7374;
/// The number of migrations in `migrate`.
const FORMAT: u32 = 2;

pub(crate) struct Database {
    pub(crate) connection: Connection,
    pub(crate) owners: Arc<Owners>,
    pub(crate) path: PathBuf,
    pub(crate) identity: FileIdentity,
}

/// See [`check_location`].
static OPEN_LOCK: Mutex<()> = Mutex::new(());

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let _guard = OPEN_LOCK.lock();
        create_if_missing(path)?;
        // Resolved, so that every name for the file leads to the same owners.
        let path = fs::canonicalize(path)?;
        check_location(&path)?;
        let identity = FileIdentity::read(&path)?;
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        let started = Instant::now();
        // SQLite does not wait for the lock that the switch to WAL needs.
        while let Err(fault) = prepare(&mut connection, &path) {
            if !fault.is_busy() || started.elapsed() > BUSY_TIMEOUT {
                return Err(fault);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Self { connection, owners: Arc::new(Owners::beside(&path)), path, identity })
    }

    /// Concurrent runs change the same pages again and again, so a larger cache and a longer log save most reads and checkpoints.
    pub(crate) fn tune_for_concurrency(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA cache_size = 1024; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432")?)
    }

    /// A second connection to a store that this process has open.
    pub(crate) fn open_reader(path: &Path, identity: FileIdentity, owners: Arc<Owners>) -> Result<Self> {
        identity.check_unmoved(path)?;
        let connection = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        configure_connection(&connection)?;
        Ok(Self { connection, owners, path: path.to_owned(), identity })
    }
}

fn configure_connection(connection: &Connection) -> Result<()> {
    // Otherwise a statement with `LIMIT ?` is compiled again for each value.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // A journal is read once, front to back, so a large page cache would only cost memory.
    Ok(connection.execute_batch("PRAGMA cache_size = 64")?)
}

fn prepare(connection: &mut Connection, path: &Path) -> Result<()> {
    let (application, found, tables): (i32, u32, u32) = connection.query_row(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    let known = FORMAT;
    if application != APPLICATION_ID && (application, found, tables) != (0, 0, 0) {
        return Err(Fault::NotAStore);
    }
    if found > known {
        let what = format!("store {}", path.display());
        return Err(Fault::Refused(StoreError::NewerFormat { what, found, known }));
    }
    restrict_permissions(path);
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    configure_connection(connection)?;
    // A short log is soon reused, which is quicker to sync than one that grows.
    connection.execute_batch("PRAGMA wal_autocheckpoint = 200")?;
    // Otherwise a log that grew during one long read keeps its size for ever.
    connection.execute_batch("PRAGMA journal_size_limit = 4194304")?;
    if found < known {
        migrate(connection)?;
    }
    Ok(())
}

/// Never edit a released migration.
fn migrate(connection: &mut Connection) -> Result<()> {
    let index_threads = |transaction: &Transaction<'_>| Ok(index::index_all_threads(transaction)?);
    let migrations = Migrations::new(vec![
        M::up(include_str!("../migrations/1.sql")),
        M::up_with_hook(include_str!("../migrations/2.sql"), index_threads),
    ]);
    match migrations.to_latest(connection) {
        // Another process has migrated the file since its version was read.
        Err(_) if connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? == FORMAT => {
            Ok(())
        }
        result => Ok(result?),
    }
}

/// An existing file is never opened here: closing it would drop this process's SQLite locks on it.
fn create_if_missing(path: &Path) -> Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(Fault::Other("it is a folder; give the path of a file".into())),
        // SQLite takes a file of one byte for an empty one, and would overwrite it.
        Ok(found) if found.len() == 1 => Err(Fault::NotAStore),
        Ok(_) => Ok(()),
        Err(_) => {
            path.parent().map_or(Ok(()), create_private_folder)?;
            match create_private_file(path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
                _ => Ok(()),
            }
        }
    }
}

pub(crate) fn create_private_file(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

pub(crate) fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
