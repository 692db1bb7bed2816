//! A process that cannot outlive the emulator.

use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::sim::dataproc::spark::CauseFinder;

/// Starts the program in a process group with a watchdog, which kills the group when the pipe that
/// it got as stderr closes. The kernel closes it even after `kill -9`. Arguments pass through
/// `"$@"`, unparsed.
const GUARD: &str = r#"exec 3<&2 2>&1; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-"#;

pub struct Child {
    process: tokio::process::Child,
    lifeline: Option<PipeWriter>,
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", GUARD, "sh"]).arg(program).stdin(Stdio::piped());
    #[cfg(unix)]
    command.process_group(0);
    command
}

impl Child {
    /// Both stdout and stderr go to `output`.
    pub fn spawn(mut command: Command, output: impl Into<Stdio>) -> io::Result<Self> {
        let (watched, lifeline) = io::pipe()?;
        let process = command.stdout(output).stderr(watched).spawn()?;
        Ok(Self { lifeline: Some(lifeline), process })
    }

    /// Writes to the program's stdin. If it has ended, its output says why.
    pub async fn say(&mut self, input: &[u8]) {
        if let Some(stdin) = &mut self.process.stdin {
            _ = stdin.write_all(input).await;
        }
    }

    pub fn end_input(&mut self) {
        self.process.stdin = None;
    }

    /// If it was spawned with [`Stdio::piped`].
    pub fn take_output(&mut self) -> Option<ChildStdout> {
        self.process.stdout.take()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Reads the piped output to its end. If the program fails, the inner error says why.
    pub async fn finish(&mut self) -> io::Result<Result<(), String>> {
        let mut lines =
            BufReader::new(self.take_output().expect("the output is piped")).split(b'\n');
        let mut finder = CauseFinder::default();
        let read = async {
            while let Some(line) = lines.next_segment().await? {
                finder.feed(&String::from_utf8_lossy(&line));
            }
            Ok(())
        };
        let (status, ()) = tokio::try_join!(self.wait(), read)?;
        let cause = || finder.cause_or_last_words().unwrap_or(status.to_string());
        Ok(if status.success() { Ok(()) } else { Err(cause()) })
    }

    /// Waits for the program, and then kills whatever it left behind.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.process.wait().await;
        self.lifeline = None;
        status
    }
}

/// Removes a directory once it is dropped, or the emulator ends in any way.
pub struct Janitor {
    _lifeline: Option<ChildStdin>,
}

impl Janitor {
    pub fn of(directory: &Path) -> io::Result<Self> {
        let mut command = Command::new("sh");
        // The second try is for a process that was still writing there as it was killed.
        command
            .args(["-c", r#"read _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, "sh"])
            .arg(directory);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        command.process_group(0);
        Ok(Self { _lifeline: command.spawn()?.stdin })
    }
}

pub fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// How often to ask whether a server is up.
pub const POLL: Duration = Duration::from_millis(100);

pub async fn until_listening(port: u16) {
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
        tokio::time::sleep(POLL).await;
    }
}
