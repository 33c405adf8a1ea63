//! Applies a mapping's rules to a parsed payload.

use std::fmt::Write;

use jiff::tz::TimeZone;

use super::{
    batch::{Batch, Reading, Span, Value},
    mapping::{Good, Path, Paths, Rule},
    tree::{Kind, Tree, length_bit},
};
use crate::time::Time;

pub fn read(rules: &[Rule], tree: &Tree, zone: &TimeZone, batch: &mut Batch) -> Result<(), String> {
    for rule in rules {
        let mut walk = Walk { rule, tree, zone, batch, records: 0, last_time: None };
        for path in &rule.each.0 {
            if walk.records == 0 {
                walk.descend(0, &path.0, Span::default(), &Context::default())?;
            }
        }
    }
    Ok(())
}

/// A field's node, and its place among the rule's alternatives.
type Found = Option<(usize, usize)>;

/// The fields that a record inherits. Looking them up on the way down keeps long lists linear.
#[derive(Clone, Copy, Default)]
struct Context {
    device: Found,
    time: Found,
    quality: Found,
}

struct Walk<'a> {
    rule: &'a Rule,
    tree: &'a Tree,
    zone: &'a TimeZone,
    batch: &'a mut Batch,
    records: usize,
    /// The records of a message mostly repeat one time.
    last_time: Option<(Span, Time)>,
}

impl Walk<'_> {
    #[inline(always)]
    fn find(&self, node: usize, paths: &Paths) -> Found {
        let follow = |path: &Path| {
            path.0.iter().try_fold(node, |at, key| self.tree.member(self.batch, at, key))
        };
        paths.0.iter().enumerate().find_map(|(rank, path)| Some((follow(path)?, rank)))
    }

    fn descend(
        &mut self,
        node: usize,
        steps: &[String],
        key: Span,
        outer: &Context,
    ) -> Result<(), String> {
        let (tree, rule) = (self.tree, self.rule);
        if tree.nodes[node].kind == Kind::List {
            let steps =
                if steps.first().is_some_and(|step| step == "[]") { &steps[1..] } else { steps };
            return tree.children(node).try_for_each(|item| self.descend(item, steps, key, outer));
        }
        let nearest = |paths: &Paths, outer: Found| {
            [self.find(node, paths), outer].into_iter().flatten().min_by_key(|(_, rank)| *rank)
        };
        let context = Context {
            device: nearest(&rule.device, outer.device),
            time: nearest(&rule.time, outer.time),
            quality: nearest(&rule.quality, outer.quality),
        };
        match steps.split_first() {
            None => self.record(node, key, &context),
            Some((step, rest)) if step == "*" => tree.children(node).try_for_each(|member| {
                self.descend(member, rest, tree.nodes[member].key, &context)
            }),
            Some((step, rest)) => match tree.member(self.batch, node, step) {
                Some(member) => self.descend(member, rest, key, &context),
                None => Ok(()),
            },
        }
    }

    fn record(&mut self, node: usize, key: Span, context: &Context) -> Result<(), String> {
        let rule = self.rule;
        self.records += 1;
        let channel = self.name(&rule.name, self.find(node, &rule.name), key)?;
        if channel.is_empty() && !rule.name.0.is_empty() {
            return Ok(());
        }
        let device = self.name(&rule.device, context.device, key)?;
        let reading =
            Reading { device, channel, time: self.time(context.time)?, value: Value::BAD };
        let good = context.quality.is_none_or(|(quality, _)| self.is_good(quality));
        let first = self.batch.readings.len();
        match self.find(node, &rule.value) {
            Some((value, _)) if good || channel.is_empty() => {
                self.flatten(value, reading, value == node)?
            }
            _ if !channel.is_empty() => self.batch.readings.push(reading),
            _ => {}
        }
        let value_name = self.name(&rule.value_name, self.find(node, &rule.value_name), key)?;
        if !good || !value_name.is_empty() {
            for index in first..self.batch.readings.len() {
                let unnamed = self.batch.text(self.batch.readings[index].channel) == "value";
                let reading = &mut self.batch.readings[index];
                reading.value = if good { reading.value } else { Value::BAD };
                reading.channel =
                    if unnamed && !value_name.is_empty() { value_name } else { reading.channel };
            }
        }
        Ok(())
    }

    /// Adds a reading for each leaf under `node`. A record's own fields are not readings.
    fn flatten(&mut self, node: usize, parent: Reading, is_record: bool) -> Result<(), String> {
        let (tree, rule) = (self.tree, self.rule);
        if let Some(value) = tree.leaf(node) {
            let channel =
                if parent.channel.is_empty() { self.batch.keep("value") } else { parent.channel };
            self.add(Reading { channel, ..parent }, value);
            return Ok(());
        }
        let fields = [&rule.time, &rule.device, &rule.quality, &rule.name];
        let fields = || fields.iter().flat_map(|paths| &paths.0).filter(|path| path.0.len() == 1);
        let lengths = if is_record {
            fields().fold(0, |bits, path| bits | length_bit(path.0[0].len()))
        } else {
            0
        };
        let listed = tree.nodes[node].kind == Kind::List;
        for (index, child) in tree.children(node).enumerate() {
            let key = if listed { self.spell(index as f64) } else { tree.nodes[child].key };
            if lengths & length_bit(key.len()) != 0
                && fields().any(|path| tree.is_named(self.batch, child, &path.0[0]))
            {
                continue;
            }
            let channel = if parent.channel.is_empty() {
                key
            } else {
                self.batch.join(parent.channel, ".", key)?
            };
            match tree.leaf(child) {
                Some(value) => self.add(Reading { channel, ..parent }, value),
                None => self.flatten(child, Reading { channel, ..parent }, false)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, reading: Reading, value: Value) {
        self.batch.readings.push(Reading { value, ..reading });
    }

    fn spell(&mut self, number: f64) -> Span {
        let start = self.batch.text.len();
        let _ = write!(self.batch.text, "{}", if number.abs() < 1e20 { number } else { f64::NAN });
        Span::new(start, self.batch.text.len())
    }

    /// A field as a name; empty if it is absent.
    #[inline(always)]
    fn name(&mut self, paths: &Paths, found: Found, key: Span) -> Result<Span, String> {
        match found {
            Some((node, _)) => self.spell_name(node),
            None => Ok(if paths.0.iter().any(Path::is_key) { key } else { Span::default() }),
        }
    }

    /// An object stands for its values, joined.
    fn spell_name(&mut self, node: usize) -> Result<Span, String> {
        let mut name = Span::default();
        let tree = self.tree;
        for part in std::iter::once(node).chain(tree.children(node).take(16)) {
            let part = match tree.leaf(part) {
                Some(Value::Text(text)) => text,
                Some(Value::Number(number)) if !number.is_nan() => self.spell(number),
                _ => continue,
            };
            name = self.batch.join(name, "/", part)?;
        }
        Ok(name)
    }

    fn time(&mut self, found: Found) -> Result<Option<Time>, String> {
        match found.and_then(|(node, _)| self.tree.leaf(node)) {
            Some(Value::Number(count)) if !count.is_nan() => Time::from_epoch(count)
                .map(Some)
                .ok_or_else(|| format!("the time {count:e} cannot be true")),
            Some(Value::Text(text)) if text.len() > 64 => Err("its time is not a time".into()),
            Some(Value::Text(text)) => {
                let known = self
                    .last_time
                    .filter(|(last, _)| self.batch.bytes(*last) == self.batch.bytes(text));
                let time = known.map_or_else(
                    || Time::parse(self.batch.text(text), self.zone),
                    |(_, time)| Ok(time),
                )?;
                self.last_time = Some((text, time));
                Ok(Some(time))
            }
            _ => Ok(None),
        }
    }

    fn is_good(&self, quality: usize) -> bool {
        let listed = &self.rule.good;
        let value = match self.tree.leaf(quality) {
            Some(Value::Text(text)) if text.len() <= 64 => self.batch.value_of(text),
            Some(value) => value,
            // OPC UA leaves out the code of a good status.
            None => return self.tree.children(quality).next().is_none() || listed.is_empty(),
        };
        match value {
            Value::Number(code) if listed.is_empty() => {
                code == 1.0 || (192.0..=219.0).contains(&code)
            }
            Value::Number(code) => listed.iter().any(|good| match *good {
                Good::Flag(flag) => code == f64::from(u8::from(flag)),
                Good::Code(good) => code == good,
                Good::Range([low, high]) => (low..=high).contains(&code),
                Good::Word(_) => false,
            }),
            Value::Text(text) => {
                let word = self.batch.text(text);
                word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("good"))
                    || word.eq_ignore_ascii_case("ok")
                    || listed.iter().any(
                        |good| matches!(good, Good::Word(good) if good.eq_ignore_ascii_case(word)),
                    )
            }
            Value::Array(_) => false,
        }
    }
}
