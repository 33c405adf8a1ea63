//! Influx line protocol, parsed into the shape of Telegraf's JSON so that one mapping reads both.

use super::{
    batch::{Batch, Span, Value},
    scalar,
    tree::{NodeKind, Tree},
};
use crate::names::excerpt;

pub fn parse(text: &str, batch: &mut Batch, tree: &mut Tree) -> Result<(), String> {
    let [name, tags, fields, timestamp] =
        ["name", "tags", "fields", "timestamp"].map(|key| batch.keep(key));
    let lines = tree.push(Span::default(), NodeKind::List)?;
    // A string may hold line breaks, so a line ends only where its parts do.
    let mut rest = text.trim_start();
    while let Some(line) = rest.lines().next() {
        let malformed = || format!("{} is not line protocol", excerpt(line));
        if line.starts_with('#') {
            rest = rest[line.len()..].trim_start();
            continue;
        }
        let point = tree.push(Span::default(), NodeKind::Object)?;
        let measurement = token(&mut rest, &[',', ' ', '\n'], batch);
        tree.push(name, NodeKind::Leaf(Value::Text(measurement)))?;

        let parent = tree.push(tags, NodeKind::Object)?;
        while skip(&mut rest, ',') {
            let key = token(&mut rest, &['=', '\n'], batch);
            skip(&mut rest, '=').then_some(()).ok_or_else(malformed)?;
            tree.push(
                key,
                NodeKind::Leaf(Value::Text(token(&mut rest, &[',', ' ', '\n'], batch))),
            )?;
        }
        tree.close(parent);

        let parent = tree.push(fields, NodeKind::Object)?;
        rest = rest.trim_start_matches(' ');
        loop {
            let key = token(&mut rest, &['=', '\n'], batch);
            skip(&mut rest, '=').then_some(()).ok_or_else(malformed)?;
            tree.push(key, NodeKind::Leaf(field(&mut rest, batch).ok_or_else(malformed)?))?;
            if !skip(&mut rest, ',') {
                break;
            }
        }
        tree.close(parent);

        let (end, after) = rest.split_once('\n').unwrap_or((rest, ""));
        rest = after.trim_start();
        if !end.trim().is_empty() {
            let count = end.trim().parse().map_err(|_| malformed())?;
            tree.push(timestamp, NodeKind::Leaf(Value::Number(count)))?;
        }
        tree.close(point);
    }
    tree.close(lines);
    Ok(())
}

fn skip(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).inspect(|after| *rest = after).is_some()
}

/// Keeps the text up to the first of `ends` that no backslash protects.
fn token(rest: &mut &str, ends: &[char], batch: &mut Batch) -> Span {
    let start = batch.text.len();
    loop {
        let (plain, after) =
            rest.split_at(rest.find(|c| c == '\\' || ends.contains(&c)).unwrap_or(rest.len()));
        batch.text.push_str(plain);
        *rest = after;
        if !skip(rest, '\\') {
            return Span::new(start, batch.text.len());
        }
        let escaped = [',', ' ', '=', '"', '\\'].into_iter().find(|mark| skip(rest, *mark));
        batch.text.push(escaped.unwrap_or('\\'));
    }
}

fn field(rest: &mut &str, batch: &mut Batch) -> Option<Value> {
    if skip(rest, '"') {
        let text = token(rest, &['"'], batch);
        return skip(rest, '"').then_some(Value::Text(text));
    }
    let (word, after) = rest.split_at(rest.find([',', ' ', '\r', '\n']).unwrap_or(rest.len()));
    *rest = after;
    Some(Value::Number(match word {
        "t" | "T" => 1.0,
        "f" | "F" => 0.0,
        _ => scalar::number(word.strip_suffix(['i', 'u']).unwrap_or(word))?,
    }))
}
