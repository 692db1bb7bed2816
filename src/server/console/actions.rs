//! The console's forms. Each becomes a call of the Dataproc API or of the control API.

use axum::extract::Request;
use axum::http::Uri;
use axum::http::header::REFERER;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};

use crate::api;
use crate::api::names::{BatchName, JobName, check_project, project_of};
use crate::api::{Encoding, Result, Status};
use crate::server::control::Control;
use crate::server::methods::{Method, Transport};
use crate::server::parts::{form, header};
use crate::server::requests::MethodCall;
use crate::server::{Server, body};
use crate::sim::Caller;

pub async fn perform(
    server: &Server,
    caller: Caller,
    project: &str,
    request: Request,
) -> Result<Response> {
    check_project(project)?;
    let referrer = header(request.headers(), REFERER).and_then(|it| it.parse::<Uri>().ok());
    let back = referrer
        .and_then(|it| Some(it.path_and_query()?.to_string()))
        .filter(|it| it.starts_with("/console/"));
    let form = form(&body::read(request.into_body()).await?);
    let field = |name: &str| form.get(name).map_or("", |value| value.trim());
    let (name, caller) = (field("name"), Caller { is_internal: true, ..caller });
    if project_of(name) != project {
        return Err(Status::invalid("The form names a resource of another project."));
    }
    let own_path = name.strip_prefix(&format!("projects/{project}")).unwrap_or_default();
    let control = async |verb, path: &str, body| {
        let control = Control { server, caller: caller.clone(), project, path };
        control.perform(verb, &Default::default(), body).await.map(drop)
    };
    let call = async |method, request| {
        let method = Method::named(method).expect("the console calls methods that exist");
        let request = api::json::to_protobuf(&method.descriptor()?.input(), &request)?;
        server
            .call(
                MethodCall::begin(server, method, Transport::Rest),
                caller.clone(),
                request.into(),
                Encoding::Protobuf,
            )
            .await
            .map(drop)
    };
    let labels = Value::from_iter(
        Some(("emulator-duration", field("duration"))).filter(|it| !it.1.is_empty()),
    );
    match (field("action"), name.split('/').nth(4)) {
        ("freeze" | "resume", _) => {
            control("POST", &format!("/clock:{}", field("action")), json!({})).await
        }
        ("advance", _) => {
            control("POST", "/clock:advance", json!({"duration": field("duration")})).await
        }
        ("reset", _) => control("POST", ":reset", json!({})).await,
        ("removeRule", _) => control("DELETE", own_path, json!({})).await,
        ("finish", _) => {
            control("POST", &format!("{own_path}:finish"), json!({"outcome": "succeed"})).await
        }
        ("fail", _) => {
            control(
                "POST",
                &format!("{own_path}:finish"),
                json!({"message": "Failed from the console."}),
            )
            .await
        }
        ("resize", _) => {
            call("ResizeNodeGroup", json!({"name": name, "size": field("size")})).await
        }
        ("cancel", Some("jobs")) => {
            let job = JobName::parse(name)?;
            call(
                "CancelJob",
                json!({"projectId": project, "region": job.location().region, "jobId": job.id()}),
            )
            .await
        }
        ("cancel", Some("batches")) => {
            let operation = server
                .engine
                .world(project)
                .await?
                .batches
                .get(&BatchName::parse(name)?)?
                .batch
                .operation
                .clone();
            call("CancelOperation", json!({"name": operation})).await
        }
        ("cancel", _) => call("CancelOperation", json!({"name": name})).await,
        ("submitJob", _) => {
            let (kind, spec) = workload(&field);
            let job = json!({
                "placement": {"clusterName": field("cluster")},
                "driverSchedulingConfig": {"memoryMb": field("memory"), "vcores": 1},
                "labels": labels,
                format!("{kind}Job"): spec,
            });
            call("SubmitJob", json!({"projectId": project, "region": field("region"), "job": job}))
                .await?;
            return Ok(to_list(project, "jobs", field("region")));
        }
        ("createBatch", _) => {
            let ((kind, spec), parent) =
                (workload(&field), format!("{name}/locations/{}", field("region")));
            call("CreateBatch", json!({"parent": parent, "batch": {"labels": labels, format!("{kind}Batch"): spec}})).await?;
            return Ok(to_list(project, "batches", field("region")));
        }
        (action, _) => Err(Status::invalid(format!("The console has no action '{action}'."))),
    }?;
    Ok(Redirect::to(&back.unwrap_or(format!("/console/projects/{project}"))).into_response())
}

fn workload<'a>(field: &impl Fn(&str) -> &'a str) -> (&'static str, Value) {
    let [args, jars] =
        ["args", "jar"].map(|name| field(name).split_whitespace().collect::<Vec<_>>());
    match field("main") {
        file if file.ends_with(".py") => {
            ("pyspark", json!({"mainPythonFileUri": file, "args": args, "jarFileUris": jars}))
        }
        class => ("spark", json!({"mainClass": class, "args": args, "jarFileUris": jars})),
    }
}

/// The API has accepted the region by now, so it is safe in a header.
fn to_list(project: &str, section: &str, region: &str) -> Response {
    Redirect::to(&format!("/console/projects/{project}/{section}?region={region}")).into_response()
}
