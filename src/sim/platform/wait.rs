//! Why a piece of work has not ended yet.

use crate::api::Time;

pub enum Wait {
    /// It moves on by itself at this time.
    Until(Time),
    /// Its script says `forever`.
    Held,
    /// For something else, which this sentence names.
    For(String),
}

impl Wait {
    /// Of a workload that either has a time to move on, is in the hands of real Spark, or is held.
    pub fn of_run(due: Option<Time>, is_real: bool) -> Self {
        match due {
            Some(due) => Self::Until(due),
            None if is_real => {
                Self::For("Real Spark is running it, or will once a process is free.".into())
            }
            None => Self::Held,
        }
    }
}
