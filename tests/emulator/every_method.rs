//! Walks the route table: every method succeeds over REST, and gives the same reply over gRPC.

use std::collections::BTreeSet;

use dataproc_emulator::api::filter::wildcard_match;
use dataproc_emulator::api::{ROUTES, json};
use dataproc_emulator::server::methods::Method;

use prost_reflect::DynamicMessage;

use crate::support::*;
use crate::{grpc, tour};

#[test]
fn every_method_succeeds_over_rest_and_grpc() {
    // With one seed and one time, both emulators give the same names.
    let [over_rest, over_grpc] =
        [(); 2].map(|()| Emulator::with(&["--ephemeral", "--seed=1"]).freeze());
    let (mut made, mut replies) = (Vec::new(), Vec::new());
    tour::take("p", &json!({}), |verb, path, body| {
        made.push(format!("{verb} {}", path.split('?').next().unwrap()));
        let reply = send(over_rest.request(verb, path).json(&body)).ok();
        replies.push(reply.clone());
        reply
    });
    let calls = over_rest.get("!/requests").ok()["requests"].clone();
    let served: Vec<_> =
        ROUTES.iter().filter(|route| !route.method.contains("SparkApplication")).collect();
    for route in &served {
        let reaches = |(made, logged): (&String, &Value)| {
            wildcard_match(&format!("{} {}", route.verb, route.path), made)
                && route.method.ends_with(&format!(".{}", text(&logged["method"])))
        };
        assert!(made.iter().zip(items(&calls)).any(reaches), "{route:?} was not called");
    }

    assert_eq!(items(&calls).len(), replies.len());
    for (call, expected) in items(&calls).iter().zip(replies) {
        let descriptor = Method::named(text(&call["method"])).unwrap().descriptor().unwrap();
        let request = json::to_protobuf(&descriptor.input(), &call["request"]).unwrap();
        let path = format!("{}/{}", descriptor.parent_service().full_name(), descriptor.name());
        let reply = grpc::call_raw(&over_grpc.url, &path, request.into())
            .unwrap_or_else(|error| panic!("{path}: {error}"));
        let reply = DynamicMessage::decode(descriptor.output(), reply).unwrap();
        // The library gives a packed `Empty` a field that Google's JSON does not.
        let text =
            serde_json::to_string(&reply).unwrap().replace(r#"Empty","value":{}"#, r#"Empty""#);
        let reply: Value = text.replace(&over_grpc.url, &over_rest.url).parse().unwrap();
        assert_eq!(reply, expected, "{path}");
    }
    let replayed = over_grpc.get("!/requests").ok();
    let methods: BTreeSet<_> = items(&replayed["requests"])
        .iter()
        .filter(|call| call["transport"] == "grpc")
        .map(|call| text(&call["method"]))
        .collect();
    assert_eq!(
        methods,
        served.iter().map(|route| route.method.rsplit('.').next().unwrap()).collect()
    );
    for path in ["~/jobs", "~/operations"] {
        assert_eq!(over_grpc.get(path).ok(), over_rest.get(path).ok());
    }
}
