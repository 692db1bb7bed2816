use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Child, Command, ExitCode, ExitStatus};

use anyhow::Result;
use clap::Args;

use super::clients::Clients;
use super::remote::Remote;
use super::serve::Behaviour;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    behaviour: Behaviour,
    #[command(flatten)]
    clients: Clients,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let runtime = super::serve::runtime()?;
        let token = self.behaviour.token.clone();
        let running =
            runtime.block_on(self.behaviour.start("127.0.0.1", 0, None, &self.clients))?;
        let files = tempfile::TempDir::with_prefix("dataproc-emulator-")?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env_remove("DATAPROC_EMULATOR_ENDPOINT");
        command.envs(token.iter().map(|token| ("DATAPROC_EMULATOR_TOKEN", token)));
        command.envs(self.clients.flags_as_variables());
        let remote = Remote::at(running.address.to_string(), token);
        self.clients.set_variables(&mut command, &remote, files.path())?;
        let code = supervise(&mut command).unwrap_or_else(|error| {
            eprintln!("error: cannot run {}: {error}", self.command[0].display());
            // The codes that a shell gives.
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        });
        runtime.block_on(running.stop())?;
        // What is left is only work that was started ahead of need.
        runtime.shutdown_background();
        Ok(code.into())
    }
}

/// Runs the command to its end, passing on the signals that other processes send here. Those from
/// the terminal already reach it, and a second Ctrl-C would make Terraform abandon its state.
#[cfg(unix)]
fn supervise(command: &mut Command) -> std::io::Result<u8> {
    use std::os::unix::process::ExitStatusExt;

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals = SignalsInfo::<WithOrigin>::new([
        SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
    ])?;
    let mut child: Child = command.spawn()?;
    // Only now, so that the command keeps the user's limit.
    super::serve::raise_file_limit();
    let code = |status: ExitStatus| {
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    };
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(code(status));
        }
        for origin in
            signals.wait().filter(|origin| origin.signal != SIGCHLD && origin.process.is_some())
        {
            let _ = kill(Pid::from_raw(child.id().cast_signed()), Signal::try_from(origin.signal)?);
        }
    }
}

#[cfg(not(unix))]
fn supervise(command: &mut Command) -> std::io::Result<u8> {
    let mut child: Child = command.spawn()?;
    child
        .wait()
        .map(|status: ExitStatus| status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}
