//! Starting what `cargo xtask ci --services` has installed.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// Killed, with all that it started, when it is dropped.
pub(crate) struct Service {
    pub(crate) child: Child,
    pub(crate) port: u16,
    log: tempfile::NamedTempFile,
}

pub(crate) fn installed(program: &str) -> PathBuf {
    let folders = std::fs::read_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("services"))
        .into_iter()
        .flatten();
    let mut paths = folders
        .map(|folder| folder.unwrap().path().join("bin").join(program))
        .filter(|path| path.exists())
        .collect::<Vec<_>>();
    // Other services bring a Python of their own.
    paths.sort_by_key(|path| path.parent().unwrap().ends_with(format!("{program}/bin")));
    paths.pop().unwrap_or_else(|| panic!("{program} is not installed; run `cargo xtask ci --services`"))
}

pub(crate) fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/services/python").join(name)
}

pub(crate) fn python(name: &str) -> Command {
    let mut command = Command::new(installed("python"));
    command.arg("-B").arg(script(name));
    command
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

impl Service {
    /// Returns once it listens on `port`.
    pub(crate) fn start(command: &mut Command, port: u16) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        std::os::unix::process::CommandExt::process_group(command, 0);
        let child = command
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        let mut service = Self { child, port, log };
        service.until(|_| TcpStream::connect(("127.0.0.1", port)).is_ok());
        service
    }

    /// `is_ready` is given what it has written.
    pub(crate) fn until(&mut self, is_ready: impl Fn(&str) -> bool) {
        let started = Instant::now();
        while !is_ready(&self.output()) {
            assert!(
                started.elapsed() < Duration::from_secs(120) && self.child.try_wait().unwrap().is_none(),
                "{}",
                self.output()
            );
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    pub(crate) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into()
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // It may have exited.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }
}
