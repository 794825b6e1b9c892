//! From `--db` to a store.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use consort_checkpoint::Sqlite;
use consort_core::store::{Checkpointer, DEFAULT_LEASE_TIMEOUT};

use crate::arguments::StoreOptions;
use crate::failure::Failure;

pub(super) type Store = Arc<dyn Checkpointer>;

impl StoreOptions {
    /// If it is an address, it may hold a password.
    pub(super) fn path(&self) -> Result<PathBuf, Failure> {
        let variable = || std::env::var_os("CONSORT_DB").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = self
            .db
            .clone()
            .or_else(variable)
            .or_else(|| Some(dirs::data_local_dir()?.join("consort").join("threads.db")));
        if path.as_ref().is_some_and(|path| is_keyword_address(&path.to_string_lossy())) {
            // It is not quoted, because it may hold a password.
            return Err(Failure::usage(
                "the store looks like a list of libpq's keywords; write it as postgres://USER@HOST/DATABASE",
            ));
        }
        path.ok_or_else(|| Failure::usage("there is no home folder to keep the store in; give --db"))
    }

    pub(super) fn exists(&self) -> Result<bool, Failure> {
        self.path().map(|path| address(&path).is_some() || path.exists())
    }

    pub(super) async fn open(&self) -> Result<Store, Failure> {
        let (path, lease_timeout) = (self.path()?, self.lease_timeout.unwrap_or(DEFAULT_LEASE_TIMEOUT));
        match address(&path) {
            None => Ok(Arc::new(
                Sqlite::open(path).await.map_err(Failure::usage)?.with_lease_timeout(lease_timeout),
            )),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                connect_postgres(url, lease_timeout).await
            }
            Some(_) => Err(Failure::usage(
                "the store must be a file's path, or an address that begins with postgres://",
            )),
        }
    }

    /// For commands that would only be misled by a new, empty store.
    pub(super) async fn open_existing(&self) -> Result<Store, Failure> {
        if self.exists()? {
            return self.open().await;
        }
        Err(Failure::usage(format_args!(
            "there is no store at {}, and so no thread; check --db and CONSORT_DB",
            self.path()?.display()
        )))
    }
}

fn is_keyword_address(text: &str) -> bool {
    let keyword = text.split_once('=').map(|(keyword, _)| keyword.trim().to_lowercase());
    keyword.is_some_and(|keyword| {
        ["host", "hostaddr", "port", "dbname", "user", "password", "sslmode", "service", "server"]
            .contains(&&*keyword)
    })
}

pub(super) fn address(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| text.contains("://"))
}

#[cfg(feature = "postgres")]
async fn connect_postgres(url: &str, lease_timeout: Duration) -> Result<Store, Failure> {
    Ok(Arc::new(consort_postgres::Postgres::connect(url).await?.with_lease_timeout(lease_timeout)))
}

#[cfg(not(feature = "postgres"))]
async fn connect_postgres(_: &str, _: Duration) -> Result<Store, Failure> {
    Err(Failure::usage("this build cannot use PostgreSQL; install it with `--features postgres`"))
}
