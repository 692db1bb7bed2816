use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::durability::start_in;
use crate::support::*;

pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn serve_is_the_default_and_ends_cleanly_on_a_signal() {
    for name in ["INT", "TERM"] {
        let mut emulator = Emulator::spawn(
            command(&[])
                .envs([("DATAPROC_EMULATOR_PORT", "0"), ("DATAPROC_EMULATOR_EPHEMERAL", "1")]),
        );
        stdout(&mut command(&["health", "--endpoint", &emulator.url]));
        signal(&emulator.process, name);
        assert!(emulator.process.wait().unwrap().success());
        contains(
            &failure(command(&["health"]).env("DATAPROC_EMULATOR_HOST", &emulator.url[7..])),
            "no emulator answers",
        );
    }
}

#[test]
fn a_busy_port_or_data_directory_is_a_one_line_error() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    let port = emulator.url.rsplit(':').next().unwrap();
    for (args, phrase) in [
        (["--ephemeral", "--port", port], "cannot listen on"),
        (["--port=0", "--data-dir", dir.path().to_str().unwrap()], "another emulator"),
    ] {
        let message = failure(&mut command(&args));
        contains(&message, phrase);
        assert_eq!(message.lines().count(), 1);
    }
}

#[test]
fn run_points_the_command_at_an_emulator_and_cleans_up() {
    let (scratch, script) = (
        TempDir::new().unwrap(),
        format!("{BINARY} health && test -f \"$GOOGLE_APPLICATION_CREDENTIALS\" && exit 7"),
    );
    let status = command(&["run", "--", "sh", "-c", &script])
        .current_dir(&scratch)
        .env("TMPDIR", scratch.path())
        .status()
        .unwrap();
    assert_eq!(status.code(), Some(7));
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 0);
    assert_eq!(
        command(&["run", "--", "no-such-program"]).output().unwrap().status.code(),
        Some(127)
    );
}

#[test]
fn run_replaces_credentials_and_keeps_the_users_project() {
    let gcloud = TempDir::new().unwrap();
    std::fs::create_dir(gcloud.path().join("configurations")).unwrap();
    std::fs::write(
        gcloud.path().join("configurations/config_default"),
        "[dataproc]\nregion = europe-west4\n",
    )
    .unwrap();
    let ambient = [
        ("GOOGLE_CREDENTIALS", "secret"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/secret"),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", "secret"),
        ("GOOGLE_CLOUD_PROJECT", "mine"),
    ];
    let variables =
        stdout(command(&["run", "--", "env"]).envs(ambient).env("CLOUDSDK_CONFIG", gcloud.path()));
    assert!(!variables.contains("secret"));
    contains(&variables, "CLOUDSDK_CORE_PROJECT=mine\n");
    contains(&variables, "CLOUDSDK_DATAPROC_REGION=europe-west4\n");
}

#[test]
fn run_passes_signals_on() {
    let mut run = command(&["run", "--", "sh", "-c", "echo up; exec cat"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let _stdin = run.stdin.take();
    BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    signal(&run, "TERM");
    assert_eq!(run.wait().unwrap().code(), Some(143));
}

#[test]
fn env_prints_values_that_a_shell_reads_back_as_text() {
    let (emulator, home) = (Emulator::start(), TempDir::new().unwrap());
    let env = |format: &str, region: &str| {
        let mut env = command(&["env", "--endpoint", &emulator.url, "--format", format]);
        stdout(env.args(["--region", region]).env("HOME", home.path()))
    };
    let awkward =
        ["a;echo", "`echo`", "${HOME}", "it's $(echo) `\\\"", "a&b|c", "~", "a:~", "a #b\nc"];
    for (format, value) in itertools::iproduct!(["sh", "dotenv"], awkward) {
        let script = format!("{}\nprintf %s \"$GOOGLE_REGION\"", env(format, value));
        assert_eq!(stdout(Command::new("sh").args(["-c", &script])), value, "{format}");
    }
    let json: Value = env("json", "it's").parse().unwrap();
    has(&json, json!({"DATAPROC_EMULATOR_HOST": emulator.url[7..], "GOOGLE_REGION": "it's"}));
    contains(&env("fish", "it's $(x)"), r"set -gx GOOGLE_REGION 'it\'s $(x)';");
    contains(&env("powershell", "it's ’; $(x)"), "$env:GOOGLE_REGION = 'it''s ’’; $(x)'");
    contains(&env("dotenv", "r"), &format!("\nSTORAGE_EMULATOR_HOST={}\n", emulator.url));
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let complete = |words: &str| {
        let script = format!(
            "eval \"$({BINARY} completions bash)\"; COMP_WORDS=(dataproc-emulator {words}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             $(compgen -A function _dataproc) dataproc-emulator ${{COMP_WORDS[$COMP_CWORD]}}; echo $COMPREPLY"
        );
        stdout(Command::new("bash").args(["-c", &script]))
    };
    assert_eq!(complete("snap"), "snapshot\n");
    assert_eq!(complete("serve --eph"), "--ephemeral\n");
    contains(&stdout(&mut command(&["completions", "zsh"])), "#compdef dataproc-emulator");
}

#[test]
fn serve_can_end_with_the_process_that_holds_its_stdin() {
    let mut serve = command(&["--ephemeral", "--port=0", "--exit-with-stdin"]);
    let mut emulator = Emulator::spawn(serve.stdin(Stdio::piped()));
    emulator.get("/healthz").ok();
    drop(emulator.process.stdin.take());
    assert!(emulator.process.wait().unwrap().success());
}

#[test]
fn env_inside_run_keeps_its_flags() {
    let files = TempDir::new().unwrap();
    let mut run = command(&["run", "--no-storage", "--real-host=bigquery.googleapis.com", "--"]);
    run.args([BINARY, "env", "--format=json", "--files-dir"]).arg(files.path());
    let expected = json!({"no_proxy": "127.0.0.1,localhost,bigquery.googleapis.com", "STORAGE_EMULATOR_HOST": null});
    has(&stdout(&mut run).parse().unwrap(), expected);
}
