use std::sync::OnceLock;

use crate::api::CachedMessage;
use crate::api::v1::Cluster;

/// A cluster as it was presented to the first host name that read it. A copy starts empty.
#[derive(Default)]
pub struct Memo(OnceLock<(String, CachedMessage<Cluster>)>);

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Memo {
    pub fn get_or_make(
        &self,
        host: &str,
        make: impl Fn() -> CachedMessage<Cluster>,
    ) -> CachedMessage<Cluster> {
        let (first_host, cluster) = self.0.get_or_init(|| (host.into(), make()));
        if first_host == host { cluster.clone() } else { make() }
    }
}
