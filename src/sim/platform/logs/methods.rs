use super::{Entry, Query};
use crate::api::logging::{ListLogEntriesRequest, ListLogsRequest, ListLogsResponse, LogEntry};
use crate::api::names::project_of;
use crate::api::paging::{Page, Pager};
use crate::api::{CachedMessage, Request, Result, Status};
use crate::sim::View;

impl Request for ListLogEntriesRequest {
    fn resource(&self) -> String {
        self.resource_names.first().cloned().unwrap_or_default()
    }
}

pub fn list_log_entries(view: &View, request: ListLogEntriesRequest) -> Result<Page<LogEntry>> {
    let ListLogEntriesRequest { resource_names, filter, order_by, page_size, page_token } =
        &request;
    let project = project_of(resource_names.first().map_or("", String::as_str));
    if resource_names.iter().any(|name| project_of(name) != project) {
        return Err(Status::invalid("The emulator reads the logs of one project at a time."));
    }
    let newest_first = match order_by.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["timestamp"] | ["timestamp", "asc"] => false,
        ["timestamp", "desc"] => true,
        _ => {
            return Err(Status::invalid(format!(
                "Field 'order_by' is '{order_by}', but must be 'timestamp asc' or 'timestamp desc'."
            )));
        }
    };
    let (query, pager) = (
        Query::new(filter)?,
        Pager::new(*page_size, 50, page_token, &[project, filter, order_by])?,
    );
    let entries = query.run(view, newest_first, pager.last_key()?);
    let (entries, token) = pager.take(entries, Entry::place);
    Ok(Page::new("entries", entries.iter().map(|entry| entry.to_proto().into()), token))
}

pub fn list_logs(view: &View, request: ListLogsRequest) -> Result<CachedMessage<ListLogsResponse>> {
    let project = project_of(&request.parent);
    let pager = Pager::new(request.page_size, 50, &request.page_token, &[project])?;
    let after: String = pager.last_key()?.unwrap_or_default();
    let mut names: Vec<_> = view.index.journal.logs().map(|log| log.name(project)).collect();
    names.sort();
    let (log_names, next_page_token) =
        pager.take(names.into_iter().filter(|name| *name > after), String::clone);
    Ok(ListLogsResponse { log_names, next_page_token }.into())
}
