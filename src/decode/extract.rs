//! Applies a mapping's rules to a parsed payload.

use std::fmt::Write;

use super::{
    batch::{Batch, Reading, Span, Value},
    mapping::{Path, Paths, Rule, Test},
    scalar::is_good_quality,
    times::Times,
    tree::{NodeKind, Tree, Use, length_bit},
};
use crate::time::{Time, spelling::Calendar};

pub fn read(
    rules: &[Rule],
    tree: &Tree,
    calendar: Calendar<'_>,
    batch: &mut Batch,
) -> Result<(), String> {
    for rule in rules {
        if rule.otherwise && !batch.readings.is_empty() {
            continue;
        }
        let mut walk = Walk { rule, tree, times: Times::new(calendar), batch, records: 0 };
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

#[derive(Clone, Copy)]
struct FoundTime {
    time: Time,
    node: usize,
    rank: usize,
}

/// The fields that a record inherits. Looking them up on the way down keeps long lists linear.
#[derive(Clone, Copy, Default)]
struct Context {
    scope: Found,
    device: Found,
    /// The first of the alternatives that can be used, and the node of any that cannot be read.
    time: Option<FoundTime>,
    unread_time: Option<usize>,
    quality: Found,
}

struct Walk<'a> {
    rule: &'a Rule,
    tree: &'a Tree,
    times: Times<'a>,
    batch: &'a mut Batch,
    records: usize,
}

impl Walk<'_> {
    #[inline(always)]
    fn find(&self, node: usize, paths: &Paths) -> Found {
        paths.0.iter().enumerate().find_map(|(rank, path)| Some((self.follow(node, path)?, rank)))
    }

    #[inline(always)]
    fn follow(&self, node: usize, path: &Path) -> Option<usize> {
        path.0.iter().try_fold(node, |at, key| self.tree.member(self.batch, at, key))
    }

    fn passes(&self, node: usize, tests: &[Test]) -> bool {
        match self.tree.leaf(node) {
            Some(Value::Number(number)) => tests.iter().any(|test| test.passes_number(number)),
            Some(Value::Text(text)) => {
                tests.iter().any(|test| test.passes_text(self.batch.text(text)))
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn skips(&self, member: usize) -> bool {
        let fits = |(name, tests): (&String, &Vec<Test>)| {
            self.tree.is_named(self.batch, member, name)
                && (tests.is_empty() || self.passes(member, tests))
        };
        !self.rule.skip.is_empty() && self.rule.skip.iter().any(fits)
    }

    fn descend(
        &mut self,
        node: usize,
        steps: &[String],
        key: Span,
        outer: &Context,
    ) -> Result<(), String> {
        let (tree, rule) = (self.tree, self.rule);
        if tree.nodes[node].kind == NodeKind::List {
            let steps =
                if steps.first().is_some_and(|step| step == "[]") { &steps[1..] } else { steps };
            return tree.children(node).try_for_each(|item| self.descend(item, steps, key, outer));
        }
        let nearest = |paths: &Paths, outer: Found| {
            [self.find(node, paths), outer].into_iter().flatten().min_by_key(|(_, rank)| *rank)
        };
        let mut context = Context {
            scope: nearest(&rule.scope, outer.scope),
            device: nearest(&rule.device, outer.device),
            quality: nearest(&rule.quality, outer.quality),
            ..*outer
        };
        for (rank, path) in rule.time.0.iter().enumerate() {
            let found =
                outer.time.is_none_or(|best| rank <= best.rank).then(|| self.follow(node, path));
            match found.flatten().map(|found| (found, self.time(found))) {
                Some((node, Ok(Some(time)))) => {
                    context.time = Some(FoundTime { time, node, rank });
                    break;
                }
                Some((found, Err(_))) => context.unread_time = Some(found),
                _ => {}
            }
        }
        match steps.split_first() {
            None => self.record(node, key, &context),
            Some((step, rest)) if step == "*" => {
                tree.children(node).try_for_each(|member| match self.skips(member) {
                    true => Ok(()),
                    false => self.descend(member, rest, tree.nodes[member].key, &context),
                })
            }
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
        let scope = self.name(&rule.scope, context.scope, key)?;
        let device = match self.name(&rule.device, context.device, key)? {
            own if own.is_empty() => scope,
            own => self.batch.join(scope, "/", own)?,
        };
        let time = match (context.time, context.unread_time) {
            (None, Some(unread)) => self.time(unread)?,
            (stamp, _) => stamp.map(|stamp| stamp.time),
        };
        let reading = Reading { device, channel, time, value: Value::BAD };
        let is_bad = |(path, tests): (&Path, &Vec<Test>)| {
            self.follow(node, path).is_some_and(|it| self.passes(it, tests))
        };
        let good = context.quality.is_none_or(|(quality, _)| self.is_good(quality))
            && !rule.bad.iter().any(is_bad);
        let first = self.batch.readings.len();
        match self.find(node, &rule.value) {
            Some((value, _)) if good || channel.is_empty() => {
                self.flatten(value, reading, value == node)?
            }
            _ if !channel.is_empty() => self.batch.readings.push(reading),
            _ => {}
        }
        let readings = first..self.batch.readings.len();
        self.batch.stamps.extend(context.time.map(|stamp| (readings, stamp.node)));
        let value_name = self.name(&rule.value_name, self.find(node, &rule.value_name), key)?;
        if !value_name.is_empty() {
            self.batch.measurements.push((first..self.batch.readings.len(), value_name));
        }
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
        if let Some(value) = tree.peek(node) {
            let channel =
                if parent.channel.is_empty() { self.batch.keep("value") } else { parent.channel };
            self.add(node, Reading { channel, value, ..parent });
            return Ok(());
        }
        let fields = [&rule.time, &rule.scope, &rule.device, &rule.quality, &rule.name];
        let fields = || fields.iter().flat_map(|paths| &paths.0).filter(|path| path.0.len() == 1);
        let lengths = if is_record {
            fields().fold(0, |bits, path| bits | length_bit(path.0[0].len()))
        } else {
            0
        };
        let listed = tree.nodes[node].kind == NodeKind::List;
        for (index, child) in tree.children(node).enumerate() {
            let key = if listed { self.spell(index as f64) } else { tree.nodes[child].key };
            let is_field = lengths & length_bit(key.len()) != 0
                && fields().any(|path| tree.is_named(self.batch, child, &path.0[0]));
            if is_field || self.skips(child) {
                continue;
            }
            let channel = if parent.channel.is_empty() {
                key
            } else {
                self.batch.join(parent.channel, ".", key)?
            };
            match tree.peek(child) {
                Some(value) => self.add(child, Reading { channel, value, ..parent }),
                None => self.flatten(child, Reading { channel, ..parent }, false)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, node: usize, reading: Reading) {
        self.tree.note(node, Use::Value(self.batch.readings.len() as u32));
        self.batch.readings.push(reading);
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
            let part = match tree.leaf(part).filter(|_| part == node || !self.skips(part)) {
                Some(Value::Text(text)) => text,
                Some(Value::Number(number)) if !number.is_nan() => self.spell(number),
                _ => continue,
            };
            name = self.batch.join(name, "/", part)?;
        }
        Ok(name)
    }

    fn time(&mut self, node: usize) -> Result<Option<Time>, String> {
        let time = self.tree.peek(node).map_or(Ok(None), |leaf| self.times.read(leaf, self.batch));
        self.tree.note(node, if matches!(time, Ok(Some(_))) { Use::Time } else { Use::Deciding });
        time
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
            Value::Number(code) if listed.is_empty() => code == 1.0 || is_good_quality(code),
            Value::Number(code) => listed.iter().any(|good| good.passes_number(code)),
            Value::Text(text) => {
                let word = self.batch.text(text);
                word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("good"))
                    || word.eq_ignore_ascii_case("ok")
                    || listed.iter().any(|good| good.passes_text(word))
            }
            Value::Array(_) => false,
        }
    }
}
