use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use wiremock::ResponseTemplate;

use crate::support::*;

#[test]
fn bad_usage_exits_2_and_costs_no_model_call() {
    let desk = Desk::support([]);
    desk.write("typo.yaml", SUPPORT.replace("instructions", "instrucions"));
    desk.write("notes.txt", "my notes\n".repeat(99));
    for (line, parts) in [
        ("resume t", &["no store at", "--db"][..]),
        ("run missing.yaml Hi", &["missing.yaml", "no such file"]),
        ("check typo.yaml", &["typo.yaml:9:", "`instrucions`", "`instructions`"]),
        ("run team.yaml Hi --model gpt-4o", &["provider/name"]),
        ("run team.yaml Hi --context [1]", &["JSON object"]),
        ("run team.yaml Hi --db notes.txt", &["notes.txt", "not a Consort store", "another path"]),
        ("run team.yaml Hi --db .", &["it is a folder"]),
        ("run team.yaml ' '", &["task is empty"]),
        ("run team.yaml Hi --thread ''", &["thread's id"]),
        ("resume t", &["no thread `t`", "threads list"]),
    ] {
        assert_has(&desk.cli(line, 2).err, parts);
    }
    assert_eq!((desk.requests().len(), fs::read(desk.path("notes.txt")).unwrap().len()), (0, 9 * 99));
    assert_eq!(desk.cli("threads list --json", 0).out, "[]\n");
}

#[test]
fn a_provider_that_cannot_be_used_is_named_with_the_fix_and_nothing_is_lost() {
    let desk = Desk::support([ResponseTemplate::new(401).set_body_string(format!("wrong key {KEY}"))]);
    assert_has(
        &desk.cli("run team.yaml Hi --thread t", 1).err,
        &["401", "wrong key [redacted]", "OPENAI_API_KEY", "consort resume t"],
    );

    // A port that this test has bound and does not listen on.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let unreachable = format!("base_url: 'http://me:hunter2@{}', retries: 0", closed.local_addr().unwrap());
    for (settings, parts) in [
        (&*unreachable, ["cannot reach http://127.0.0.1", "base_url"]),
        ("api_key_env: MY_KEY", ["no API key", "set MY_KEY"]),
    ] {
        desk.write("team.yaml", format!("{SUPPORT}models: {{openai/billing: {{{settings}}}}}"));
        assert_has(&desk.cli("resume t", 1).err, &parts);
    }
    desk.write("team.yaml", SUPPORT);
    assert_eq!((&*desk.cli("resume t", 0).out, desk.tool_calls().len()), ("Done.\n", 1));
    assert!(!desk.stored().contains(KEY) && !desk.stored().contains("hunter2"));
}

#[test]
fn a_key_given_as_a_variable_name_is_rejected_and_not_printed() {
    const GROQ_KEY: &str = "gsk_0123456789abcdefABCDEF0123";
    let desk = Desk::support([]);
    for value in [GROQ_KEY, "${GROQ_KEY}"] {
        desk.write("team.yaml", format!("{SUPPORT}models: {{openai/billing: {{api_key_env: '{value}'}}}}"));
        let output = finish(desk.command("run team.yaml Hi").env("GROQ_KEY", GROQ_KEY), "", 2);
        assert_has(&output.err, &["expected the name of an environment variable"]);
        assert!(!output.err.contains(GROQ_KEY));
    }
}

#[test]
fn a_disk_that_fills_up_fails_the_run_and_harms_no_thread() {
    let desk = Desk::support([says("Done."), says(&"long ".repeat(100_000))]);
    desk.cli("run team.yaml Hi --thread earlier", 0);
    let limited = format!(
        r#"-c 'trap "" XFSZ; ulimit -f 400; exec "$0" run team.yaml Hi --thread t' '{}'"#,
        env!("CARGO_BIN_EXE_consort")
    );
    assert_has(
        &finish(&mut desk.command_of("sh".as_ref(), &limited), "", 1).err,
        &["threads.db", "space", "resume"],
    );
    assert_eq!([desk.cli("resume earlier", 0).out, desk.cli("resume t", 0).out], ["Done.\n"; 2]);
}

#[test]
fn a_read_only_folder_is_named() {
    let desk = Desk::support([]);
    fs::copy(env!("CARGO_BIN_EXE_consort"), desk.path("consort")).unwrap();
    fs::set_permissions(desk.path(""), fs::Permissions::from_mode(0o555)).unwrap();
    let mut command = desk.command_of("sh".as_ref(), "-c 'sleep 0.1; exec ./consort run team.yaml Hi'");
    // Root may write anywhere.
    if rustix::process::getuid().is_root() {
        command.uid(65534);
    }
    let Ended { err, .. } = finish(&mut command, "", 2);
    fs::set_permissions(desk.path(""), fs::Permissions::from_mode(0o700)).unwrap();
    assert_has(&err, &["threads.db", "cannot be written", "writable"]);
}
