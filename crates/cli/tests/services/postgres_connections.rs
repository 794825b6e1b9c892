//! Reaching PostgreSQL as libpq does: variables, TLS modes, several hosts and poolers.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::postgres::{Database, PASSWORD, command};
use crate::process::{Service, free_port, succeed};
use crate::support::{Desk, assert_has, finish};

fn create_certificate(database: &Database, name: &str, options: &str) -> String {
    let arguments = format!("req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.crt {options}");
    succeed(command("openssl", &database.folder).args(arguments.split_whitespace()));
    database.folder.path().join(name).display().to_string()
}

#[test]
fn libpqs_variables_complete_the_address() {
    let (database, desk) = (Database::start(), Desk::support([]));
    database.execute_sql("CREATE DATABASE other");
    let port = database.port.to_string();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "consort"),
        ("PGPASSWORD", PASSWORD),
        ("PGDATABASE", "other"),
    ];
    finish(desk.command("run team.yaml Hi --thread t --db postgres://").envs(variables), "", 0);
    desk.cli(&format!("threads show t --db {}", database.url().replace("/postgres", "/other")), 0);
    let output = finish(
        desk.command("threads list --db postgres://").envs(variables).env("PGSSLMODE", "verify-full"),
        "",
        1,
    );
    assert_has(&output.err, &["certificate"]);
    let output = desk.cli(&format!("run team.yaml Hi --db 'host=127.0.0.1 password={PASSWORD}'"), 2);
    assert!(output.err.contains("postgres://") && !output.err.contains(PASSWORD));
}

#[test]
fn each_tls_mode_verifies_what_libpq_does() {
    let (mut database, desk) = (Database::start(), Desk::support([]));
    let [authority, stranger] = ["authority", "stranger"]
        .map(|name| create_certificate(&database, name, &format!("-subj /CN={name}")));
    let signed = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
    let client = create_certificate(&database, "client", &format!("-subj /CN=consort {signed}"));
    create_certificate(
        &database,
        "data/server",
        &format!("-subj /CN=db -addext subjectAltName=DNS:db.invalid {signed}"),
    );
    database.restart();
    let list_threads = |database: &Database, options: &str, exit_code| {
        desk.cli(&format!("threads list --db {}?{options}", database.url()), exit_code)
    };
    list_threads(&database, "sslmode=require&target_session_attrs=primary", 0);
    list_threads(&database, &format!("sslmode=require&sslrootcert={stranger}.crt"), 1);
    list_threads(&database, &format!("sslmode=verify-ca&sslrootcert={authority}.crt"), 0);
    list_threads(&database, &format!("sslmode=verify-full&sslrootcert={authority}.crt"), 1);
    list_threads(
        &database,
        &format!("sslmode=verify-full&sslrootcert={authority}.crt&host=db.invalid&hostaddr=127.0.0.1"),
        0,
    );

    database.execute_sql(&format!("ALTER SYSTEM SET ssl_ca_file = '{authority}.crt'"));
    fs::write(database.folder.path().join("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 cert").unwrap();
    let pinned = create_certificate(&database, "data/server", "-subj /CN=db");
    database.restart();
    list_threads(&database, &format!("sslmode=verify-full&sslrootcert={pinned}.crt"), 1);
    list_threads(
        &database,
        &format!("sslmode=verify-full&sslrootcert={pinned}.crt&sslcert={client}.crt&sslkey={client}.key"),
        0,
    );
}

#[test]
fn a_silent_host_and_a_read_only_one_are_skipped() {
    let (primary, read_only, desk) = (Database::start(), Database::start(), Desk::support([]));
    read_only.execute_sql("ALTER DATABASE postgres SET default_transaction_read_only = on");
    let silent_host = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = [silent_host.local_addr().unwrap().port(), read_only.port, primary.port]
        .map(|port| format!("127.0.0.1:{port}"))
        .join(",");
    desk.cli(
        &format!("run team.yaml Hi --db postgres://consort:{PASSWORD}@{hosts}/postgres?connect_timeout=2"),
        0,
    );
    assert_eq!(primary.execute_sql("SELECT status FROM consort_threads"), "done");
}

#[test]
fn pgbouncer_works_in_session_mode_and_is_rejected_in_transaction_mode() {
    let (database, desk, port) = (Database::start(), Desk::support([]), free_port());
    let target =
        format!("host=127.0.0.1 port={} dbname=postgres user=consort password={PASSWORD}", database.port);
    let settings =
        format!("listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any");
    let config = format!(
        "[databases]\nsession = {target} pool_mode=session\ntransaction = {target} pool_mode=transaction\n[pgbouncer]\n{settings}\n"
    );
    fs::write(database.folder.path().join("pgbouncer.ini"), config).unwrap();
    let mut pgbouncer = std::process::Command::new("/usr/sbin/pgbouncer");
    if rustix::process::geteuid().is_root() {
        pgbouncer.uid(65534).gid(65534);
    }
    let _pgbouncer = Service::start(pgbouncer.arg("pgbouncer.ini").current_dir(&database.folder), port);
    desk.cli(&format!("run team.yaml Hi --db postgres://consort@127.0.0.1:{port}/session"), 0);
    assert_has(
        &desk.cli(&format!("run team.yaml Hi --db postgres://consort@127.0.0.1:{port}/transaction"), 1).err,
        &["transaction mode"],
    );
}
