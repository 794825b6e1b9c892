//! Says what went wrong with the file, and what to do about it.

use std::io::ErrorKind;
use std::path::Path;

use consort_core::store::StoreError;
use rusqlite::ErrorCode;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Fault {
    /// Decided before anything was changed, so the transaction can go on.
    Refused(StoreError),
    Sqlite(rusqlite::Error),
    Io(std::io::Error),
    NotAStore,
    Other(String),
}

const NOT_A_STORE: &str = "it is not a Consort store, and was left as it is; choose another path";
const NO_ACCESS: &str = "it cannot be written; make it and its folder writable, or choose another path";
const FULL: &str = "the disk is full; free some space, and then resume";

impl Fault {
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    pub(crate) fn explain(&self, path: &Path) -> StoreError {
        let problem = match self {
            Self::Refused(error) => return error.clone(),
            Self::NotAStore => NOT_A_STORE.to_owned(),
            Self::Other(problem) => problem.clone(),
            Self::Io(error) => match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => FULL.to_owned(),
                _ => format!("{NO_ACCESS} ({error})"),
            },
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => format!("{NOT_A_STORE} ({error})"),
                Some(ErrorCode::DiskFull) => FULL.to_owned(),
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                    format!("{NO_ACCESS} ({error})")
                }
                Some(ErrorCode::SystemIoFailure) => {
                    format!("{error}; check that the disk has space, and then resume")
                }
                Some(ErrorCode::DatabaseBusy) => {
                    "another program has kept it locked; close that, and try again".into()
                }
                Some(ErrorCode::DatabaseCorrupt) => {
                    format!("it is corrupt ({error}); restore it from a backup")
                }
                _ => error.to_string(),
            },
        };
        StoreError::Backend(format!("store {}: {problem}", path.display()))
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rusqlite_migration::Error> for Fault {
    fn from(error: rusqlite_migration::Error) -> Self {
        match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => Self::Sqlite(err),
            error => Self::Other(error.to_string()),
        }
    }
}
