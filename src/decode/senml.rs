//! SenML packs in JSON (RFC 8428). Base fields carry over to later records, which no mapping can say.

use super::{
    batch::{Batch, Reading, Span, Value},
    tree::{NodeKind, Tree},
};
use crate::time::Time;

/// Smaller times count from the moment of arrival.
const ABSOLUTE_FROM: f64 = (1 << 28) as f64;

pub fn read(tree: &Tree, batch: &mut Batch, arrival: Option<Time>) -> Result<(), String> {
    if tree.nodes[0].kind != NodeKind::List {
        return Err("a SenML pack is a list of records".into());
    }
    let (mut base_name, mut base_time, mut base_value, mut base_sum) =
        (Span::default(), 0.0, 0.0, 0.0);
    for record in tree.children(0) {
        let leaf = |name: &str| tree.leaf(tree.member(batch, record, name)?);
        let text =
            |name: &str| if let Some(Value::Text(text)) = leaf(name) { Some(text) } else { None };
        let number =
            |name: &str| if let Some(Value::Number(n)) = leaf(name) { Some(n) } else { None };
        base_name = text("bn").unwrap_or(base_name);
        base_time = number("bt").unwrap_or(base_time);
        base_value = number("bv").unwrap_or(base_value);
        base_sum = number("bs").unwrap_or(base_sum);
        let sum = number("s").map(|sum| base_sum + sum);
        let measured = number("v").map(|value| base_value + value).or(number("vb")).or(sum);
        let Some(value) =
            measured.map(Value::Number).or(text("vs").map(|text| batch.value_of(text)))
        else {
            continue;
        };
        let seconds = base_time + number("t").unwrap_or(0.0);
        let time = if seconds >= ABSOLUTE_FROM {
            Some(Time::from_epoch(seconds).ok_or("a time is out of range")?)
        } else {
            arrival
                .filter(|_| seconds != 0.0)
                .map(|now| now + (seconds.max(-ABSOLUTE_FROM) * 1e6) as i64)
        };
        let channel = batch.join(base_name, "", text("n").unwrap_or_default())?;
        batch.readings.push(Reading { device: Span::default(), channel, time, value });
    }
    Ok(())
}
