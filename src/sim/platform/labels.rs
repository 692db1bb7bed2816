use crate::api::{StringMap, Violations};

const MAX_LABELS: usize = 32;

/// Clients send these back with their own, so they are neither counted nor refused.
fn is_googles(key: &str) -> bool {
    key.starts_with("goog-dataproc-")
}

pub fn check(labels: &StringMap, violations: &mut Violations) {
    let count = labels.keys().filter(|key| !is_googles(key)).count();
    if count > MAX_LABELS {
        violations
            .add(format!("There are {count} labels, but no more than {MAX_LABELS} are allowed."));
    }
    let is_letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let is_valid = |text: &str| {
        text.chars().count() <= 63
            && text.chars().all(|c| is_letter(c) || c.is_numeric() || c == '_' || c == '-')
    };
    for (key, value) in labels {
        if !key.starts_with(is_letter) || !is_valid(key) {
            violations.add(format!(
                "Label key '{key}' must start with a lowercase letter and have at most 63 \
                 lowercase letters, numbers, underscores and dashes."
            ));
        }
        if !is_valid(value) {
            violations.add(format!(
                "Value '{value}' of label '{key}' must have at most 63 lowercase letters, numbers, \
                 underscores and dashes."
            ));
        }
    }
}

/// Replaces the user's labels. Google's own survive, even when the update leaves them out.
pub fn replace(labels: &mut StringMap, new: &StringMap) {
    let googles: Vec<_> = std::mem::replace(labels, new.clone())
        .into_iter()
        .filter(|(key, _)| is_googles(key))
        .collect();
    labels.extend(googles);
}

/// Adds `goog-dataproc-KEY` labels.
pub fn add_googles<'a>(
    labels: &mut StringMap,
    entries: impl IntoIterator<Item = (&'a str, &'a str)>,
) {
    labels.extend(
        entries.into_iter().map(|(key, value)| (format!("goog-dataproc-{key}"), value.into())),
    );
}
