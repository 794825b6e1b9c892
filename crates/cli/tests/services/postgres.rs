//! The PostgreSQL store, against a real server.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use consort_core::store::{ALL, Checkpointer, Claim, StoreError};
use consort_core::testing::conformance;
use consort_postgres::Postgres;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::{Service, free_port, installed, succeed};
use crate::stored_features;
use crate::support::{Desk, assert_has};

pub(crate) const PASSWORD: &str = "s3cret-word";

pub(crate) struct Database {
    server: Option<Service>,
    pub(crate) port: u16,
    pub(crate) folder: TempDir,
}

/// PostgreSQL refuses to run as root.
pub(crate) fn command(program: &str, folder: &TempDir) -> Command {
    const NOBODY: u32 = 65534;
    let mut command = Command::new(installed("initdb").with_file_name(program));
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder);
    command
}

impl Database {
    pub(crate) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("password"), PASSWORD).unwrap();
        succeed(command("initdb", &folder).args(
            "-D data -U consort -A scram-sha-256 --pwfile password -E UTF8 --no-sync --no-locale".split(' '),
        ));
        let certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout data/server.key -out data/server.crt";
        succeed(command("openssl", &folder).args(certificate.split(' ')));
        let mut database = Self { server: None, port: free_port(), folder };
        database.restart();
        database
    }

    /// As after a crash: every connection is cut, and the server recovers from its log.
    pub(crate) fn restart(&mut self) {
        self.stop();
        let arguments =
            format!("-D data -h 127.0.0.1 -p {} -c unix_socket_directories= -c ssl=on", self.port);
        let mut server =
            Service::start(command("postgres", &self.folder).args(arguments.split(' ')), self.port);
        server.until(|output| output.contains("ready to accept connections"));
        self.server = Some(server);
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://consort:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub(crate) fn execute_sql(&self, sql: &str) -> String {
        succeed(command("psql", &self.folder).args([&self.url(), "-XAtqc", sql])).trim().to_owned()
    }

    pub(crate) fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::QUIT);
            server.child.wait().unwrap();
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.stop();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_conforms_over_tls_and_rides_out_a_restart() {
    let mut database = Database::start();
    let unverified = format!("{}?sslmode=verify-full", database.url());
    assert_has(
        &Postgres::connect(&unverified).await.unwrap_err().to_string(),
        &["certificate", "sslrootcert"],
    );
    let url =
        format!("{unverified}&sslrootcert={}", database.folder.path().join("data/server.crt").display());
    let open = async || Postgres::connect(&url).await.unwrap();
    tokio::join!(open(), open(), open());
    conformance::check(open).await;

    let (one, other) = (open().await, open().await);
    let (mut lease, _) = one.claim("outage", Claim::IfFree).await.unwrap();
    database.stop();
    let writing = tokio::spawn(async move { lease.append(vec!["a".into()], None).await.map(|()| lease) });
    database.restart();
    let _lease = writing.await.unwrap().unwrap();
    assert_eq!(other.read("outage", ALL).await.unwrap(), ["a"]);
    assert!(matches!(other.claim("outage", Claim::IfFree).await, Err(StoreError::Busy(_))));

    succeed(command("psql", &database.folder).args([
        &database.url(),
        "-c",
        "INSERT INTO consort_formats VALUES (99)",
    ]));
    assert!(matches!(Postgres::connect(&url).await, Err(StoreError::NewerFormat { found: 99, .. })));
}

#[test]
fn a_thread_moves_from_sqlite_and_a_killed_owner_frees_it_at_once() {
    let (database, desk) = (Database::start(), Desk::support([]));
    desk.edit_team("approval: false", "approval: true");
    desk.cli("run team.yaml Refund --thread t", 3);
    let db = format!("--db {}", database.url());
    assert_eq!(desk.cli(&format!("threads move --to {}", database.url()), 0).out, "t\n");
    desk.cli("threads show t", 2);
    desk.cli(&format!("threads move t {db} --to {}", database.url()), 2);

    desk.write("hold", "");
    let mut running =
        crate::support::Running(desk.command(&format!("resume t --answer approve {db}")).spawn().unwrap());
    while desk.tool_calls().is_empty() {
        assert!(running.0.try_wait().unwrap().is_none());
    }
    assert_eq!(desk.json(&format!("run team.yaml Hello --thread t {db}"), 1)["stop_reason"], "busy");
    drop(running);
    fs::remove_file(desk.path("hold")).unwrap();
    assert_eq!(desk.json(&format!("resume t {db}"), 3)["waiting"][0]["kind"], "in_doubt");
    assert_eq!(desk.json(&format!("resume t --answer skip {db}"), 0)["output"], "Done.");
    desk.cli(&format!("replay t {db}"), 0);
    assert_has(&desk.cli(&format!("threads prune --all {db}"), 0).err, &["removed 1"]);
}

#[test]
fn errors_show_no_password() {
    let (database, desk) = (Database::start(), Desk::support([]));
    for (url, code, cause) in [
        (database.url().replace("s3cret", "wr0ng"), 1, "authentication failed"),
        (format!("postgres://consort:{PASSWORD}@127.0.0.1:{}/db", free_port()), 1, "refused"),
        (database.url().replace("s3cret", "a@b/c"), 1, "cannot be read"),
        (database.url().replace("s3cret", "1/c"), 1, "cannot be read"),
        (database.url().replace("postgres:", "mysql:"), 2, "postgres://"),
    ] {
        let said = desk.cli(&format!("threads list --db {url}"), code).err;
        assert!(said.contains(cause) && !said.contains("-word"), "{said}");
    }
}

/// With `CONSORT_NEW_FIXTURE` set to a directory, this also saves a dump there.
#[test]
fn every_agent_feature_resumes_from_what_this_build_stores() {
    let (database, desk) = (Database::start(), stored_features::create_desk());
    stored_features::store_threads(&desk);
    desk.cli(&format!("threads move --to {}", database.url()), 0);
    if let Some(directory) = std::env::var_os("CONSORT_NEW_FIXTURE") {
        let options = ["--no-owner", "--inserts", "--rows-per-insert=1000", &database.url()];
        let dump = succeed(command("pg_dump", &database.folder).args(options));
        fs::write(std::path::Path::new(&directory).join("postgres.sql"), dump).unwrap();
    }
    stored_features::assert_threads_resume(&desk, &format!("--db {}", database.url()), 2);
}

#[test]
fn every_agent_feature_resumes_from_a_format_1_dump() {
    let (database, desk) = (Database::start(), stored_features::create_desk());
    let dump = fs::File::open("tests/fixtures/format-1/postgres.sql").unwrap();
    succeed(command("psql", &database.folder).args(["--set=ON_ERROR_STOP=1", &database.url()]).stdin(dump));
    stored_features::assert_threads_resume(&desk, &format!("--db {}", database.url()), 1);
    assert!(desk.json(&format!("usage --db {}", database.url()), 0)[0]["calls"].as_u64() > Some(0));

    // The claim of release 0.1.0.
    let claim = "INSERT INTO consort_threads (id, token, owner) VALUES ('old', 7, 7)";
    let output = command("psql", &database.folder).args([&database.url(), "-c", claim]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), &["upgrade Consort"]);
}
