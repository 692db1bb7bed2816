use std::io::Write;

use crate::support::*;

fn with_bucket() -> Emulator {
    let emulator = Emulator::start();
    emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
    emulator
}

pub fn upload(emulator: &Emulator, name: &str, content: &str, query: &str) -> Reply {
    let path = format!("/upload/storage/v1/b/bkt/o?uploadType=media&name={}{query}", escape(name));
    send(
        emulator
            .request("POST", &path)
            .header("content-type", "text/html")
            .body(content.to_owned()),
    )
}

fn content(emulator: &Emulator, name: &str) -> String {
    String::from_utf8(emulator.download(&format!("gs://bkt/{name}")).unwrap()).unwrap()
}

/// The names and prefixes of a listing, read a page of one at a time.
fn list(emulator: &Emulator, query: &str) -> String {
    let (mut names, mut token) = (Vec::new(), String::new());
    for _ in 0..100 {
        let page = emulator
            .get(&format!("/storage/v1/b/bkt/o?maxResults=1&{query}&pageToken={token}"))
            .ok();
        let found =
            items(&page["items"]).iter().map(|it| &it["name"]).chain(items(&page["prefixes"]));
        names.extend(found.map(|it| text(it).to_owned()));
        let Some(next) = page["nextPageToken"].as_str() else { return names.join(" ") };
        token = next.into();
    }
    panic!("the pages do not end: {names:?}")
}

#[test]
fn buckets_are_global_and_must_be_empty_to_go() {
    let emulator = with_bucket();
    assert_eq!(emulator.post("/storage/v1/b?project=q", json!({"name": "bkt"})).http, 409);
    assert_eq!(emulator.post("/storage/v1/b?project=p", json!({"name": "../x"})).http, 400);
    has(&emulator.get("/storage/v1/b?project=p").ok(), json!({"items": [{"name": "bkt"}]}));
    has(
        &emulator.patch("/storage/v1/b/bkt", json!({"labels": {"a": "b"}})).ok(),
        json!({"labels": {"a": "b"}}),
    );
    upload(&emulator, "a", "x", "").ok();
    assert_eq!(emulator.delete("/storage/v1/b/bkt").http, 409);
    emulator.delete("/storage/v1/b/bkt/o/a").ok();
    emulator.delete("/storage/v1/b/bkt").ok();
    has(
        &emulator.get("/storage/v1/b/bkt").body,
        json!({"error": {"code": 404, "errors": [{"reason": "notFound"}]}}),
    );
}

#[test]
fn any_legal_name_works() {
    let emulator = with_bucket();
    let names =
        ["a", "a/b", "A", "dir/", "../../etc/passwd", "/x//y", "k=a b%2F#?é", &"n".repeat(1024)];
    for name in names {
        assert_eq!(upload(&emulator, name, name, "").ok()["name"], name);
    }
    for name in names {
        assert_eq!(content(&emulator, name), name);
    }
    assert_eq!(upload(&emulator, "a\nb", "", "").http, 400);
}

#[test]
fn a_download_has_hashes_and_ranges_and_is_never_active_content() {
    let emulator = with_bucket();
    let object = upload(&emulator, "o", "hello world", "").ok();
    has(
        &object,
        json!({"size": "11", "md5Hash": "XrY7u+Ae7tCTyyK7j1rNww==", "crc32c": "yZRlqg==", "contentType": "text/html"}),
    );
    let link = text(&object["mediaLink"]).strip_prefix(&emulator.url).unwrap();
    for (range, http, content_range, body) in [
        ("bytes=6-", 206, "bytes 6-10/11", "world"),
        ("bytes=0-4", 206, "bytes 0-4/11", "hello"),
        ("bytes=-2", 206, "bytes 9-10/11", "ld"),
    ] {
        let response = emulator.request("GET", link).header("range", range).send().unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-range"].to_str().unwrap()),
            (http, content_range)
        );
        assert_eq!(response.headers()["content-disposition"], "attachment");
        assert_eq!(response.text().unwrap(), body);
    }
    assert_eq!(send(emulator.request("GET", link).header("range", "bytes=11-")).http, 416);
    upload(&emulator, "o", "new", "").ok();
    assert_eq!(emulator.get(link).http, 404);
}

#[test]
fn an_object_can_be_read_at_its_xml_address() {
    let emulator = with_bucket();
    let object = upload(&emulator, "a dir/o/", "hello", "").ok();
    let read = |generation| {
        let request = emulator.request("GET", "/bkt/a%20dir/o/").header("range", "bytes=1-");
        request.header("x-goog-if-generation-match", generation).send().unwrap()
    };
    assert_eq!(read(text(&object["generation"])).text().unwrap(), "ello");
    assert_eq!(read("1").status(), 412);
    contains(&emulator.get("/bkt/other").body.to_string(), "No such object: bkt/other");
    emulator.delete("/bkt/a%20dir/o/").refused("NOT_FOUND", "no route");
    emulator.get("/metrics/o").refused("NOT_FOUND", "no route");
}

#[test]
fn preconditions_and_hashes_guard_a_write() {
    let emulator = with_bucket();
    let generation = upload(&emulator, "o", "1", "&ifGenerationMatch=0").ok()["generation"].clone();
    assert_eq!(upload(&emulator, "o", "2", "&ifGenerationMatch=0").http, 412);
    upload(&emulator, "o", "3", &format!("&ifGenerationMatch={}", text(&generation))).ok();
    let corrupt = emulator
        .request("POST", "/upload/storage/v1/b/bkt/o?name=o")
        .header("x-goog-hash", "crc32c=AAAAAA==")
        .body("4");
    assert_eq!(send(corrupt).http, 400);
    assert_eq!(emulator.delete("/storage/v1/b/bkt/o/o?ifMetagenerationMatch=7").http, 412);
    assert_eq!(content(&emulator, "o"), "3");
}

#[test]
fn a_resumable_upload_takes_chunks_and_retries() {
    let emulator = with_bucket();
    let opened = emulator
        .request("POST", "/resumable/upload/storage/v1/b/bkt/o?uploadType=resumable")
        .json(&json!({"name": "o"}))
        .send()
        .unwrap();
    let session =
        opened.headers()["location"].to_str().unwrap().strip_prefix(&emulator.url).unwrap();
    let put = |range: &str, body: &'static str| {
        emulator.request("PUT", session).header("content-range", range).body(body).send().unwrap()
    };
    assert_eq!(put("bytes 0-2/*", "abc").headers()["range"], "bytes=0-2");
    assert_eq!(put("bytes 5-6/*", "fg").status(), 400);
    assert_eq!(put("bytes */*", "").status(), 308);
    assert_eq!(emulator.download("gs://bkt/o"), None);
    assert_eq!(put("bytes 1-4/5", "bcde").status(), 200);
    assert_eq!(put("bytes */5", "").status(), 200);
    assert_eq!(content(&emulator, "o"), "abcde");
}

#[test]
fn listings_fold_at_the_delimiter_and_page() {
    let emulator = with_bucket();
    for name in ["a.txt", "d/1.txt", "d/2.csv", "d/e/3.txt", "f/4.txt", "z"] {
        upload(&emulator, name, "", "").ok();
    }
    let list = |query| list(&emulator, query);
    assert_eq!(list("delimiter=/"), "a.txt d/ f/ z");
    assert_eq!(list("delimiter=/&prefix=d/"), "d/1.txt d/2.csv d/e/");
    assert_eq!(list("startOffset=d/2&endOffset=f"), "d/2.csv d/e/3.txt");
    assert_eq!(list("matchGlob=**.txt"), "a.txt d/1.txt d/e/3.txt f/4.txt");
    assert_eq!(list("matchGlob=d/**/*.txt"), "d/1.txt d/e/3.txt");
    for (length, http) in [(1024, 200), (1026, 400)] {
        assert_eq!(
            emulator.get(&format!("/storage/v1/b/bkt/o?matchGlob={}", "*".repeat(length))).http,
            http
        );
    }
}

#[test]
fn objects_are_copied_composed_moved_and_patched() {
    let emulator = with_bucket();
    upload(&emulator, "a", "one", "").ok();
    has(
        &emulator.post("/storage/v1/b/bkt/o/a/rewriteTo/b/bkt/o/b", json!({})).ok(),
        json!({"done": true, "resource": {"name": "b"}}),
    );
    emulator
        .post(
            "/storage/v1/b/bkt/o/c/compose",
            json!({"sourceObjects": [{"name": "a"}, {"name": "b"}]}),
        )
        .ok();
    emulator.post("/storage/v1/b/bkt/o/c/moveTo/o/d", json!({})).ok();
    emulator.delete("/storage/v1/b/bkt/o/a").ok();
    assert_eq!(["b", "d"].map(|name| content(&emulator, name)), ["one", "oneone"]);
    assert_eq!(emulator.download("gs://bkt/c"), None);
    emulator.patch("/storage/v1/b/bkt/o/b", json!({"metadata": {"x": "1", "y": "2"}})).ok();
    let patched =
        emulator.patch("/storage/v1/b/bkt/o/b", json!({"metadata": {"x": null}, "size": "0"})).ok();
    has(&patched, json!({"metadata": {"x": null, "y": "2"}, "metageneration": "3", "size": "3"}));
    let own = json!({"metadata": {"z": "3"}});
    let copied = emulator.post("/storage/v1/b/bkt/o/b/copyTo/b/bkt/o/e", own.clone()).ok();
    assert_eq!(copied["metadata"], own["metadata"]);
    assert_eq!(
        emulator.put("/storage/v1/b/bkt/o/b", own.clone()).ok()["metadata"],
        own["metadata"]
    );
}

#[test]
fn a_half_sent_chunk_holds_up_neither_a_status_query_nor_its_retry() {
    let emulator = with_bucket();
    let opened = emulator.request("POST", "/upload/storage/v1/b/bkt/o?uploadType=resumable&name=o");
    let opened = opened.json(&json!({})).send().unwrap();
    let session =
        opened.headers()["location"].to_str().unwrap().strip_prefix(&emulator.url).unwrap();
    let put = |range: &str, body: &'static str| {
        emulator.request("PUT", session).header("content-range", range).body(body).send().unwrap()
    };
    put("bytes 0-2/*", "abc");

    let mut stalled = emulator.connect();
    let head = format!("PUT {session} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue");
    write!(stalled, "{head}\r\nContent-Range: bytes 3-5/6\r\nContent-Length: 3\r\n\r\n").unwrap();
    // This comes once the server is reading the chunk.
    assert_eq!(status_line(&stalled), "HTTP/1.1 100 Continue");
    stalled.write_all(b"X").unwrap();

    assert_eq!(put("bytes */6", "").headers()["range"], "bytes=0-2");
    assert_eq!(put("bytes 3-5/6", "def").status(), 200);
    assert_eq!(content(&emulator, "o"), "abcdef");
}

#[test]
fn names_with_the_last_character_of_unicode_page_to_an_end() {
    let emulator = with_bucket();
    let names =
        ["d/\u{10ffff}", "d/\u{10ffff}\u{10ffff}x", "e\u{10ffff}", "\u{10ffff}/a", "\u{10ffff}/b"];
    for name in names {
        upload(&emulator, name, "", "").ok();
    }
    assert_eq!(list(&emulator, ""), names.join(" "));
    assert_eq!(list(&emulator, "delimiter=/"), "d/ e\u{10ffff} \u{10ffff}/");
    assert_eq!(
        list(&emulator, &format!("delimiter={}", escape("\u{10ffff}"))),
        "d/\u{10ffff} e\u{10ffff} \u{10ffff}"
    );
}

#[test]
fn a_jobs_output_is_an_object_like_any_other_and_outlives_the_job() {
    let emulator = with_bucket();
    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    let name = submit_for_output(&emulator, "j", json!({}));
    let base = emulator.job("j")["driverOutputResourceUri"].clone();
    let output = emulator.output(&base);
    let path = format!("/storage/v1/b/bkt/o/{}", escape(&name));
    emulator.patch(&path, json!({"metadata": {"seen": "yes"}})).ok();
    emulator.post(&format!("{path}/copyTo/b/bkt/o/copy"), json!({})).ok();
    emulator.delete("~/jobs/j").ok();
    has(&emulator.get(&path).ok(), json!({"metadata": {"seen": "yes"}}));
    assert_eq!(emulator.output(&base), output);

    upload(&emulator, &name, "replaced", "").ok();
    assert_eq!(emulator.output(&base), "replaced");
    emulator.delete(&path).ok();
    assert_eq!(emulator.get(&path).http, 404);
    assert_eq!(content(&emulator, "copy"), output);
}

/// The name in `bkt` of the first part of a job's output.
fn submit_for_output(emulator: &Emulator, id: &str, extra: Value) -> String {
    let job = emulator.submit(id, extra).ok();
    format!(
        "{}.000000000",
        text(&job["driverOutputResourceUri"]).strip_prefix("gs://bkt/").unwrap()
    )
}

#[test]
fn of_racing_conditional_changes_to_a_jobs_output_one_succeeds() {
    let emulator = &with_bucket();
    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    for _ in 0..5 {
        let name = escape(&submit_for_output(emulator, "", json!({})));
        let path = &format!("/storage/v1/b/bkt/o/{name}?ifMetagenerationMatch=1");
        let patch = || emulator.patch(path, json!({"metadata": {"a": "b"}})).http;
        let mut replies = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(patch)).map(|it| it.join().unwrap())
        });
        replies.sort();
        assert_eq!(replies, [200, 412, 412, 412, 412, 412, 412, 412]);
    }
}

#[test]
fn the_last_to_write_wins_between_a_client_and_a_job() {
    let emulator = with_bucket();
    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    let name = submit_for_output(&emulator, "j", lasting("forever"));
    upload(&emulator, &name, "mine", "").ok();
    assert_eq!(content(&emulator, &name), "mine");
    emulator.post("!/jobs/j:finish", json!({"output": "the result"})).ok();
    contains(&content(&emulator, &name), "the result");
    assert_eq!(list(&emulator, &format!("prefix={}", escape(&name))), name);
}

#[test]
fn generations_grow_under_a_frozen_clock() {
    let emulator = with_bucket().freeze();
    let generation = |object: Value| text(&object["generation"]).parse::<i64>().unwrap();
    let first = generation(upload(&emulator, "o", "1", "").ok());
    emulator.delete("/storage/v1/b/bkt/o/o").ok();
    emulator.delete("/storage/v1/b/bkt").ok();
    emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
    assert!(generation(upload(&emulator, "o", "2", "").ok()) > first);

    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    let name = submit_for_output(&emulator, "j", json!({}));
    let of_output =
        generation(emulator.get(&format!("/storage/v1/b/bkt/o/{}", escape(&name))).ok());
    assert!(generation(upload(&emulator, &name, "3", "").ok()) > of_output);
}
