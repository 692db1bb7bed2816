use maud::{Html, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::layout::Page;
use super::widgets::{PAGE_SIZE, bytes, field, link, table, time};
use super::{Context, lists, wait};
use crate::api::Result;
use crate::api::paging::Pager;
use crate::sim::platform::storage::{self, Listed, ListingQuery, Object};

/// A link to the objects under a `gs://` prefix.
pub fn link_to(project: &str, uri: &str, text: &str) -> Html {
    let (bucket, prefix) = storage::split_uri(uri).unwrap_or_default();
    link(
        &format!(
            "projects/{project}/buckets/{bucket}?prefix={}",
            utf8_percent_encode(prefix, NON_ALPHANUMERIC)
        ),
        text,
    )
}

pub fn object_cells(object: &Object) -> Html {
    let name = utf8_percent_encode(object.name(), NON_ALPHANUMERIC);
    html! {
        td.text { a href={ "/storage/v1/b/" (object.bucket()) "/o/" (name) "?alt=media" } { (object.name()) } }
        td { (bytes(object.content.size())) }
        td { (time(object.updated)) }
    }
}

pub fn list(context: &Context) -> Page {
    let all = context.server.engine.buckets_of(context.project);
    let mut all = all.iter().filter(|row| *row.name > *context.parameter("page"));
    let shown: Vec<_> = all.by_ref().take(PAGE_SIZE).collect();
    let rows = shown.iter().map(|row| {
        html! {
            td { (link_to(context.project, &row.uri_of(""), &row.name)) }
            td { (time(row.created)) }
        }
    });
    let empty = html! { p { "Nothing here yet. Try:" } pre { "gcloud storage buckets create gs://demo --project " (context.project) } };
    Page::new(
        "Buckets",
        "buckets",
        html! {
            section #list data-live {
                (table(&["Bucket", "Created"], rows, empty))
                (lists::next_page(context, all.next().and(shown.last()).map_or("", |row| &row.name)))
            }
        },
    )
}

pub fn objects(context: &Context, name: &str) -> Result<Page> {
    let (bucket, prefix) = (wait(context.server.engine.bucket(name))?, context.parameter("prefix"));
    let pager = Pager::new(0, PAGE_SIZE, context.parameter("page"), &[])?;
    let query = ListingQuery { prefix, delimiter: "/", ..Default::default() };
    let (entries, token) =
        pager.take(bucket.list(query, pager.last_key()?, |_| true), Listed::resume);
    let rows = entries.iter().map(|entry| match entry {
        Listed::Object(object) => object_cells(object),
        Listed::Prefix(folder) => html! { td.text colspan="3" { (link_to(context.project, &format!("gs://{name}/{folder}"), folder)) } },
    });
    Ok(Page::new(
        &format!("gs://{name}"),
        "buckets",
        html! {
            form.row.search { (field("Prefix", "prefix", prefix, "folder/")) button { "Apply" } }
            section #list data-live {
                (table(&["Name", "Size", "Updated"], rows, html! { "No object has this prefix." }))
                (lists::next_page(context, &token))
            }
        },
    ))
}
