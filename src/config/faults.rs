//! Faults in a configuration, shown at their lines.

use std::{ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use super::schema::File;
use crate::names::closest;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

#[derive(Default)]
pub struct Faults(Vec<(Range<usize>, String)>);

impl Faults {
    pub fn add(&mut self, span: Range<usize>, message: impl ToString) {
        self.0.push((span, message.to_string()));
    }

    /// The value, or else notes the fault.
    pub fn ok<T>(&mut self, span: Range<usize>, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|why| self.add(span, why)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_error(mut self, path: &Path, text: &str) -> Error {
        self.0.sort_by_key(|(span, _)| span.start);
        self.0.dedup();
        let (path, text) = (path.display().to_string(), without_secrets(text));
        let show = |(span, message): &(Range<usize>, String)| {
            let start = text.floor_char_boundary(span.start);
            let end = text[start..]
                .find('\n')
                .map_or(text.len(), |length| start + length)
                .min(text.floor_char_boundary(span.end));
            let snippet = Snippet::source(&text)
                .path(&path)
                .annotation(AnnotationKind::Primary.span(start..end.max(start)));
            Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)])
        };
        Error(self.0.iter().map(show).collect::<Vec<_>>().join("\n\n"))
    }
}

/// The same text, byte for byte as long, with any password that was wrongly put there starred out.
fn without_secrets(text: &str) -> String {
    let hide = |line: &str| {
        let lower = line.to_ascii_lowercase();
        let in_url = line.find("://").map(|at| at + 3).zip(line.rfind('@'));
        // A webhook's URL is its password.
        let web = ["http://", "https://"]
            .iter()
            .filter_map(|start| Some(lower.find(start)? + start.len()));
        let web = web.map(|start| (start, line.trim_end().len()));
        let words =
            ["pass", "pwd", "secret", "token"].iter().flat_map(|word| lower.match_indices(word));
        let assigned = words.filter_map(|(at, _)| {
            let key =
                lower[at..].find(|c: char| !c.is_ascii_alphanumeric() && !"_-\"'".contains(c))?;
            lower[at + key..]
                .starts_with(['=', ':', ' ', '\t'])
                .then_some((at + key, line.trim_end().len()))
        });
        match assigned
            .chain(in_url)
            .chain(web)
            .filter(|(start, end)| start < end)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        {
            Some((start, end)) => {
                format!("{}{}{}", &line[..start], "*".repeat(end - start), &line[end..])
            }
            None => line.into(),
        }
    };
    text.split_inclusive('\n').map(hide).collect()
}

/// Parses as much as can be parsed. A wrong key or value is noted and taken out, so that one run
/// finds them all.
pub fn parse(text: &str, faults: &mut Faults) -> Option<File> {
    let (mut root, errors) = DeTable::parse_recoverable(text);
    for error in &errors {
        faults.add(error.span().unwrap_or_default(), error.message());
    }
    while errors.is_empty() {
        let error = match <File as serde::Deserialize>::deserialize(toml::de::Deserializer::from(
            root.clone(),
        )) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        let (span, is_missing) =
            (error.span().unwrap_or_default(), error.message().starts_with("missing field"));
        // A required key that was taken out for its own fault is not missing.
        if !is_missing || faults.is_empty() {
            faults.add(span.clone(), with_suggestion(error.message()));
        }
        if is_missing || !remove(root.get_mut(), &span) {
            break;
        }
    }
    None
}

/// Removes the innermost entry that `span` lies in.
fn remove(table: &mut DeTable<'_>, span: &Range<usize>) -> bool {
    fn remove_within(value: &mut DeValue<'_>, span: &Range<usize>) -> bool {
        match value {
            DeValue::Table(table) => remove(table, span),
            DeValue::Array(items) => {
                items.iter_mut().any(|item| remove_within(item.get_mut(), span))
            }
            _ => false,
        }
    }
    if table.iter_mut().any(|(_, value)| remove_within(value.get_mut(), span)) {
        return true;
    }
    let culprit = table.iter().find(|(key, value)| {
        key.span().contains(&span.start) || value.span().contains(&span.start)
    });
    culprit.map(|(key, _)| key.clone()).is_some_and(|key| table.remove(&key).is_some())
}

/// serde says "unknown field `modle`, expected one of `model`, …".
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    let Some(((_, what), typed)) = what.zip(quoted.next()) else {
        return message.replace("missing field", "missing key");
    };
    let known: Vec<&str> = quoted.collect();
    match closest(typed, known.iter().copied()) {
        Some(meant) => format!("unknown {what} `{typed}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{typed}`; here it can be {}", known.join(", ")),
    }
}
