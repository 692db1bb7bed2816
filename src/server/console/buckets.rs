use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::layout::Page;
use super::widgets::{PAGE_SIZE, bytes, field, link, table, time};
use super::{Context, lists};
use crate::api::Result;
use crate::api::paging::Pager;
use crate::sim::platform::storage::{self, Listed, ObjectRow};
use crate::sim::{ProjectRow, Row, World};

/// A link to the objects under a `gs://` prefix.
pub fn link_to(world: &World, uri: &str, text: &str) -> Markup {
    let (bucket, prefix) = storage::split_uri(uri).unwrap_or_default();
    let project = world.find_bucket(bucket).map_or("", |row| row.project());
    link(
        &format!(
            "projects/{project}/buckets/{bucket}?prefix={}",
            utf8_percent_encode(prefix, NON_ALPHANUMERIC)
        ),
        text,
    )
}

pub fn object_cells(object: &ObjectRow) -> Markup {
    let name = utf8_percent_encode(object.name(), NON_ALPHANUMERIC);
    html! {
        td.text { a href={ "/storage/v1/b/" (object.bucket()) "/o/" (name) "?alt=media" } { (object.name()) } }
        td { (bytes(object.content.size())) }
        td { (time(object.updated)) }
    }
}

pub fn list(context: &Context) -> Page {
    let mut all = context
        .view
        .buckets
        .under_after(&ProjectRow::key_for(context.project), context.parameter("page"));
    let shown: Vec<_> = all.by_ref().take(PAGE_SIZE).collect();
    let rows = shown.iter().map(|row| {
        html! {
            td { (link_to(context.view, &format!("gs://{}", row.name()), row.name())) }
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
                (lists::next_page(context, all.next().and(shown.last()).map_or("", |row| row.key())))
            }
        },
    )
}

pub fn objects(context: &Context, name: &str) -> Result<Page> {
    let (world, prefix) = (context.view.world, context.parameter("prefix"));
    let pager = Pager::new(0, PAGE_SIZE, context.parameter("page"), &[])?;
    let after: String = pager.last_key()?.unwrap_or_default();
    let (entries, token) = pager.take(
        storage::list_objects(world, world.bucket(name)?, prefix, "/", &after, |_| true),
        Listed::end,
    );
    let rows = entries.iter().map(|entry| match entry {
        Listed::Object(object) => object_cells(object),
        Listed::Prefix(folder) => html! { td.text colspan="3" { (link_to(world, &format!("gs://{name}/{folder}"), folder)) } },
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
