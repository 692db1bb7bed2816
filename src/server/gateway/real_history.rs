//! Passes requests on to Spark's own history server.

use axum::body::Body;
use axum::http::Uri;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use axum::response::Response;

use crate::api::{Result, Status};
use crate::server::Server;
use crate::server::parts::header;
use crate::sim::dataproc::clusters::ClusterRow;

pub async fn forward(server: &Server, cluster: &ClusterRow, uri: &Uri) -> Result<Response> {
    let runner = server.runner.as_ref().ok_or_else(|| {
        Status::precondition(
            "Spark's own history server needs the emulator to be started with --runner spark.",
        )
    })?;
    let base = format!("/gateway/{}/spark-ui", cluster.name);
    let exchange = async {
        let origin = format!("http://127.0.0.1:{}", runner.history_server(cluster, &base).await?);
        let whole = uri.path_and_query().map_or("", |it| it.as_str());
        let path = whole.strip_prefix(&base).unwrap_or_default().trim_start_matches('/');
        let reply = runner.http.get(format!("{origin}/{path}")).send().await?;
        let mut response = Response::builder().status(reply.status());
        for name in [CONTENT_TYPE, CONTENT_DISPOSITION] {
            if let Some(value) = header(reply.headers(), &name) {
                response = response.header(name, value);
            }
        }
        // Spark's redirects lack the base. Some versions give a whole URL, and some only a path.
        if let Some(target) = header(reply.headers(), LOCATION) {
            let path = target.trim_start_matches(&origin).trim_start_matches(&base);
            response = response.header(LOCATION, format!("{base}{path}"));
        }
        anyhow::Ok(response.body(Body::from_stream(reply.bytes_stream()))?)
    };
    exchange.await.map_err(|error| {
        Status::precondition(format!("Spark's history server is not available: {error:#}."))
    })
}
