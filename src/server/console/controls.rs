use maud::{Html, html};

use super::Context;
use super::layout::Page;
use super::widgets::{card, clipped, field, form, table};
use crate::server::control::rules::show;

pub fn page(context: &Context) -> Page {
    let (view, name) = (context.view, format!("projects/{}", context.project));
    let cluster = view.clusters.all().next();
    let region = field(
        "Region",
        "region",
        cluster.map_or("us-central1", |row| row.name.location().region),
        "",
    );
    let rules = view.rules.all().take(100).map(|row| {
        html! {
            td.text { code { (clipped(&show(view, row).to_string())) } }
            td { (form(&format!("{name}/rules/{}", row.id()), "removeRule", "Remove", html! {})) }
        }
    });
    Page::new(
        "Controls",
        "controls",
        html! {
            section { h2 { "Clock" } div.row {
                div #pace data-live {
                    @if view.project.clock.is_frozen() { (form(&name, "resume", "Resume", html! {})) }
                    @else { (form(&name, "freeze", "Freeze", html! {})) }
                }
                (form(&name, "advance", "Advance", field("Duration", "duration", "10m", "90s, 1h")))
            } }
            section { h2 { "Submit a job" }
                (form(&name, "submitJob", "Submit job", html! {
                    (region)
                    (field("Cluster", "cluster", cluster.map_or("", |row| row.name.id()), ""))
                    (workload())
                    (field("Driver memory (MB)", "memory", "2048", ""))
                }))
            }
            section { h2 { "Submit a batch" } (form(&name, "createBatch", "Submit batch", html! { (region) (workload()) })) }
            (card("Rules", table(&["Rule", ""], rules, html! { "There are none. Add some with " code { "dataproc-emulator rules add" } "." })))
            section { h2 { "Reset" }
                (form(&name, "reset", "Reset project", html! { label.check { input type="checkbox" required; "Delete everything in this project" } }))
            }
        },
    )
}

fn workload() -> Html {
    html! {
        (field("Main class or Python file", "main", "org.apache.spark.examples.SparkPi", ""))
        (field("Jar", "jar", "file:///usr/lib/spark/examples/jars/spark-examples.jar", ""))
        (field("Arguments", "args", "", "separated by spaces"))
        (field("Simulated duration", "duration", "", "90s, forever"))
    }
}
