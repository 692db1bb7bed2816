use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::clients::{Clients, Variables, variable};
use super::remote::Remote;

#[derive(Args)]
pub struct Env {
    #[command(flatten)]
    remote: Remote,
    /// The syntax to print
    #[arg(long, env = "DATAPROC_EMULATOR_FORMAT", default_value = "sh")]
    format: Format,
    /// Where to write the fake key and the trust bundle [default: ~/.cache/dataproc-emulator]
    #[arg(long, env = "DATAPROC_EMULATOR_FILES_DIR", value_name = "DIR")]
    files_dir: Option<PathBuf>,
    #[command(flatten)]
    clients: Clients,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Sh,
    Fish,
    Powershell,
    Dotenv,
    Json,
}

impl Env {
    pub fn execute(self) -> Result<ExitCode> {
        let dir = self.files_dir.map_or_else(cache_dir, Ok)?;
        std::fs::create_dir_all(&dir)
            .with_context(|| format!("cannot create {}", dir.display()))?;
        self.remote.wait_for_start();
        let variables = self.clients.variables(&self.remote, &std::path::absolute(dir)?)?;
        writeln!(std::io::stdout(), "{}", self.format.render(&variables))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn cache_dir() -> Result<PathBuf> {
    let cache = variable("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(std::path::absolute(cache.context("there is no home directory; set XDG_CACHE_HOME")?)?
        .join("dataproc-emulator"))
}

impl Format {
    fn render(self, variables: &Variables) -> String {
        let line = |(name, value): &(&str, Option<String>)| match (self, value) {
            (Self::Sh, Some(value)) => format!("export {name}='{}'", value.replace('\'', r"'\''")),
            (Self::Sh, None) => format!("unset {name}"),
            (Self::Fish, Some(value)) => {
                format!("set -gx {name} '{}';", value.replace('\\', r"\\").replace('\'', r"\'"))
            }
            (Self::Fish, None) => format!("set -e {name};"),
            (Self::Powershell, Some(value)) => format!("$env:{name} = {}", powershell_text(value)),
            (Self::Powershell, None) => format!("$env:{name} = $null"),
            (_, value) => format!("{name}={}", dotenv_text(value.as_deref().unwrap_or_default())),
        };
        match self {
            Self::Json => {
                let values = variables
                    .iter()
                    .map(|(name, value)| (*name, value.as_deref().unwrap_or_default()));
                format!("{:#}", serde_json::Value::from_iter(values))
            }
            _ => variables.iter().map(line).collect::<Vec<_>>().join("\n"),
        }
    }
}

/// PowerShell also ends a string at a typographic single quote.
fn powershell_text(value: &str) -> String {
    let copies = |c: char| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 });
    format!("'{}'", value.chars().flat_map(copies).collect::<String>())
}

/// Shells source these files too, so each form is one that a shell reads back as text.
fn dotenv_text(value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:,@=+%*[]~".contains(c);
    let names_a_home = value.starts_with('~') || value.contains(":~");
    if value.chars().all(is_plain) && !names_a_home {
        // `docker --env-file` keeps quotes.
        value.into()
    } else if !value.contains('\'') {
        format!("'{value}'")
    } else {
        let escaped = |c: char| r#"\"$`"#.contains(c).then_some('\\').into_iter().chain([c]);
        format!("\"{}\"", value.chars().flat_map(escaped).collect::<String>())
    }
}
