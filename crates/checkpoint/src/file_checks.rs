//! Refuses the ways of keeping the file under which SQLite's locks do not hold.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Fault, Result};

/// The device and the inode of the file that was opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileIdentity(u64, u64);

impl FileIdentity {
    #[cfg(unix)]
    pub(crate) fn read(path: &Path) -> std::io::Result<Self> {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|metadata| Self(metadata.dev(), metadata.ino()))
    }

    /// Other systems do not let an open file be moved.
    #[cfg(not(unix))]
    pub(crate) fn read(path: &Path) -> std::io::Result<Self> {
        fs::metadata(path).map(|_| Self(0, 0))
    }

    /// A commit to a file that has been moved would stay in a log that no later process reads.
    pub(crate) fn check_unmoved(self, path: &Path) -> Result<()> {
        match Self::read(path) {
            Ok(identity) if identity == self => Ok(()),
            _ => Err(Fault::Other("it was moved, replaced or deleted while it was open; move it back, and stop Consort before you move it".into())),
        }
    }
}

pub(crate) fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// No other thread of this process may open the file meanwhile, because closing it here drops the process's locks.
#[cfg(unix)]
pub(crate) fn check_location(path: &Path) -> Result<()> {
    use std::os::unix::fs::MetadataExt;

    use rustix::process::{FlockType, fcntl_getlk};

    let refuse = |problem: &str| Err(Fault::Other(problem.to_owned()));
    if fs::metadata(path)?.nlink() > 1 {
        return refuse(
            "it has another hard link, under which a process would keep a log of its own; remove that link, or copy the file",
        );
    }
    #[cfg(target_os = "linux")]
    if rustix::fs::statfs(path).is_ok_and(|filesystem| is_network_filesystem(filesystem.f_type as u32)) {
        return refuse(
            "it is on a network file system, which SQLite's log cannot be shared over; use a local disk, or PostgreSQL",
        );
    }
    // A process holds a lock without the `-shm` file only for a moment, while it opens or closes the store.
    for _ in 0..200 {
        if append_suffix(path, "-shm").exists()
            || !matches!(fcntl_getlk(fs::File::open(path)?, &FlockType::WriteLock.into()), Ok(Some(_)))
        {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    refuse(
        "another process has it open under another path; if it was moved, move it back, and stop that process first",
    )
}

#[cfg(not(unix))]
pub(crate) fn check_location(_: &Path) -> Result<()> {
    Ok(())
}

/// The magic numbers of NFS, SMB, CIFS and SMB2, from `statfs(2)`.
#[cfg(target_os = "linux")]
fn is_network_filesystem(magic_number: u32) -> bool {
    [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42].contains(&magic_number)
}

/// A copy, or an empty file that another program created, may be readable by others.
pub(crate) fn restrict_permissions(path: &Path) {
    #[cfg(unix)]
    for path in ["", "-wal", "-shm"].map(|suffix| append_suffix(path, suffix)) {
        use std::os::unix::fs::PermissionsExt;
        if let Ok(mode) = fs::metadata(&path).map(|metadata| metadata.permissions().mode())
            && mode & 0o077 != 0
        {
            // Only the file's owner may do this, and another user has been given access on purpose.
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700));
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn nfs_is_a_network_filesystem_and_ext4_is_not() {
        assert!(
            super::is_network_filesystem(rustix::fs::NFS_SUPER_MAGIC as u32)
                && !super::is_network_filesystem(0xEF53)
        );
    }
}
