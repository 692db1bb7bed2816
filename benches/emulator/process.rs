use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::bare;

pub const BINARY: &str = env!("CARGO_BIN_EXE_dataproc-emulator");

/// A server under measurement.
pub struct Server {
    child: Child,
    pub host: String,
}

impl Server {
    pub fn emulator(flags: &[&str]) -> Self {
        Self::of(BINARY, flags)
    }

    pub fn of(binary: &str, flags: &[&str]) -> Self {
        Self::spawn(Command::new(binary).arg("--port=0").args(flags))
    }

    pub fn ephemeral() -> Self {
        Self::emulator(&["--ephemeral"])
    }

    /// A command for a bare server that answers with these bytes, and the files that it reads them from.
    pub fn bare_command(json: &[u8], protobuf: &[u8]) -> (Command, [NamedTempFile; 2]) {
        let files = [json, protobuf].map(|bytes| {
            NamedTempFile::new().inspect(|file| std::fs::write(file, bytes).unwrap()).unwrap()
        });
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(bare::MODE).args(files.iter().map(NamedTempFile::path));
        (command, files)
    }

    pub fn bare(json: &[u8], protobuf: &[u8]) -> Self {
        Self::spawn(&mut Self::bare_command(json, protobuf).0)
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, host: line.rsplit('/').next().unwrap().into() }
    }

    pub fn adopt(child: Child, host: String) -> Self {
        Self { child, host }
    }

    /// Of all its threads, those that have ended included.
    pub fn cpu_time(&self) -> Duration {
        let process = nix::unistd::Pid::from_raw(self.child.id().cast_signed());
        nix::time::clock_getcpuclockid(process).unwrap().now().unwrap().into()
    }

    /// Once the work that start-up leaves to the background is done.
    pub fn idle_memory(&self) -> u64 {
        std::thread::sleep(Duration::from_millis(200));
        self.memory("VmRSS")
    }

    /// `VmRSS` for now, or `VmHWM` for the peak.
    pub fn memory(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
