const OOM_DIAGNOSTIC: &str = "Container exited with a non-zero exit code 137";

/// How a driver process ended.
pub enum Exit {
    Succeeded,
    Failed { code: i32, message: Option<String> },
    OutOfMemory,
}

impl Exit {
    /// The last line of the output.
    pub fn summary(&self) -> String {
        match self {
            Self::Succeeded => "Driver exited with code 0.".into(),
            Self::Failed { code, message: None } => format!("Driver exited with code {code}."),
            Self::Failed { code, message: Some(message) } => {
                format!("Driver exited with code {code}: {message}")
            }
            Self::OutOfMemory => format!("Driver ran out of memory. {OOM_DIAGNOSTIC}."),
        }
    }

    /// Google's text for a driver that exited badly. `console_url` and `wait_command` are the
    /// two lines that differ between jobs and batches.
    pub fn failure_text(&self, output: &str, console_url: &str, wait_command: &str) -> String {
        const GENERIC: &str = "Google Cloud Dataproc Agent reports job failure. If logs are available, they can be found at:";
        let head = match self {
            Self::OutOfMemory => format!(
                "Driver received SIGTERM/SIGKILL signal and exited with 137 code, which potentially \
                 signifies a memory pressure.\n{OOM_DIAGNOSTIC}.\n{GENERIC}"
            ),
            Self::Failed { message: Some(message), .. } => {
                format!("Job failed with message [{message}]. Additional details can be found at:")
            }
            _ => GENERIC.into(),
        };
        let folder = output.trim_start_matches("gs://").trim_end_matches(|c| c != '/');
        let browser = "https://console.cloud.google.com/storage/browser";
        format!("{head}\n{console_url}\n{wait_command}\n{browser}/{folder}\n{output}.*")
    }
}
