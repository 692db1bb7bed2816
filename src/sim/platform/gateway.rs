//! Component gateway links. They are stored as paths and get their host when they are read, so
//! they work through whichever port or network the reader uses.

use prost_types::Any;

use crate::api::pack;
use crate::api::v1::Cluster;
use crate::sim::Caller;

pub fn localize(cluster: &mut Cluster, caller: &Caller) {
    let endpoints = cluster.config.as_mut().and_then(|config| config.endpoint_config.as_mut());
    for link in endpoints.into_iter().flat_map(|endpoints| endpoints.http_ports.values_mut()) {
        link.insert_str(0, &caller.origin());
    }
}

pub fn has_links(response: &Any) -> bool {
    let cluster = response.to_msg::<Cluster>().ok();
    cluster
        .and_then(|it| it.config?.endpoint_config)
        .is_some_and(|endpoints| endpoints.enable_http_port_access)
}

pub fn localize_packed(response: &mut Any, caller: &Caller) {
    if let Ok(mut cluster) = response.to_msg::<Cluster>() {
        localize(&mut cluster, caller);
        *response = pack(&cluster);
    }
}
