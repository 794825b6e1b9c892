//! Tells live owners from dead and frozen ones.
//!
//! Each open store that claims threads holds a lock on a file of its own, in a directory beside the
//! database. The operating system drops that lock when the process dies. The file's modification
//! time is when its leases expire, and a heartbeat keeps that in the future.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use consort_core::store::DEFAULT_LEASE_TIMEOUT;
use parking_lot::Mutex;

use crate::database::{create_private_file, create_private_folder};
use crate::file_checks::append_suffix;

const HEARTBEATS_PER_TIMEOUT: u32 = 10;

pub(crate) struct Owners {
    directory: PathBuf,
    name: String,
    pub(crate) lease_timeout: Mutex<Duration>,
    /// The thread holds the lock file, and ends when the sender is dropped.
    heartbeat: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
    /// The tokens of this store's live leases.
    tokens: Mutex<HashSet<i64>>,
}

impl Owners {
    pub(crate) fn beside(database: &Path) -> Self {
        let (directory, name) =
            (append_suffix(database, "-owners"), uuid::Uuid::new_v4().simple().to_string());
        Self {
            directory,
            name,
            lease_timeout: DEFAULT_LEASE_TIMEOUT.into(),
            heartbeat: None.into(),
            tokens: Mutex::default(),
        }
    }

    /// This store's name as an owner. Call it inside a write transaction: that keeps another
    /// process from deleting the new file before it is locked.
    pub(crate) fn register(&self) -> io::Result<&str> {
        let mut heartbeat = self.heartbeat.lock();
        if heartbeat.is_none() {
            create_private_folder(&self.directory)?;
            for path in fs::read_dir(&self.directory)?.flatten().map(|entry| entry.path()) {
                if read_expiry(&path)?.is_none() {
                    // Its owner may be removing it too.
                    let _ = fs::remove_file(path);
                }
            }
            let (file, timeout) =
                (create_private_file(&self.directory.join(&self.name))?, *self.lease_timeout.lock());
            file.lock()?;
            file.set_modified(SystemTime::now() + timeout)?;
            let (sender, receiver) = mpsc::channel();
            let renew_until_dropped = move || {
                while receiver.recv_timeout(timeout / HEARTBEATS_PER_TIMEOUT)
                    == Err(RecvTimeoutError::Timeout)
                {
                    // If this keeps failing the leases expire, and their commits are fenced.
                    let _ = file.set_modified(SystemTime::now() + timeout);
                }
            };
            *heartbeat = Some((
                sender,
                std::thread::Builder::new().name("consort-heartbeat".into()).spawn(renew_until_dropped)?,
            ));
        }
        Ok(&self.name)
    }

    pub(crate) fn new_token(&self) -> i64 {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let token = (high ^ low).cast_signed();
        self.tokens.lock().insert(token);
        token
    }

    pub(crate) fn retire(&self, token: i64) {
        self.tokens.lock().remove(&token);
    }

    pub(crate) fn only_one_lease(&self) -> bool {
        self.tokens.lock().len() <= 1
    }

    /// `cache` has the result for each other owner that has been checked.
    pub(crate) fn is_alive(
        &self,
        owner: Option<String>,
        token: Option<i64>,
        cache: &mut HashMap<String, bool>,
    ) -> io::Result<bool> {
        match owner.zip(token) {
            Some((owner, token)) if owner == self.name => Ok(self.tokens.lock().contains(&token)),
            Some((owner, _)) if let Some(is_alive) = cache.get(&owner) => Ok(*is_alive),
            // The name comes from the database, so it must not be able to point elsewhere.
            Some((owner, _)) if owner.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                let is_alive = read_expiry(&self.directory.join(&owner))?
                    .is_some_and(|expiry| expiry > SystemTime::now());
                cache.insert(owner, is_alive);
                Ok(is_alive)
            }
            _ => Ok(false),
        }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.heartbeat.get_mut().take() {
            drop(sender);
            // If either fails, the next owner deletes the file.
            let _ = (thread.join(), fs::remove_file(self.directory.join(&self.name)));
        }
    }
}

/// `None` if no process holds the file's lock.
fn read_expiry(path: &Path) -> io::Result<Option<SystemTime>> {
    match File::open(path).map(|file| (file.try_lock_shared(), file)) {
        Ok((Ok(()), _)) => Ok(None),
        Ok((Err(TryLockError::WouldBlock), file)) => file.metadata()?.modified().map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok((Err(TryLockError::Error(error)), _)) | Err(error) => Err(error),
    }
}
