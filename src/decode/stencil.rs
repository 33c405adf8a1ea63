//! A source's messages mostly differ only in their values and times. One that fits the stencil of
//! an earlier message has the same readings, so only its blanks are read.

use std::ops::Range;

use super::{
    batch::{Batch, Reading, Span, Value},
    json::Parser,
    scalar::leading_number,
    times::Times,
    tree::{NodeKind, Tree, Use},
};
use crate::{maths::lanes::vectorised, names::is_same, time::Time};

/// A new stencil is cut from one in so many of the messages that do not fit.
const CUT_EVERY: u32 = 64;
/// After so many misfits running it is not tried until then.
const PATIENCE: u32 = 8;
/// No copy of a longer message is kept.
const MOST_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct Stencil {
    /// The earlier message's batch, and where its payload ends with the text after the last blank.
    text: String,
    readings: Vec<Reading>,
    measurements: Vec<(Range<usize>, Span)>,
    blanks: Vec<Blank>,
    ending: Span,
    /// Readings that take their time from the blank with this number among the times.
    stamps: Vec<(Range<usize>, usize)>,
    times: Vec<Time>,
    /// Messages that were read in full, and how many more it may try to fit without success.
    misfits: u32,
    tries: u32,
}

#[derive(Debug)]
struct Blank {
    before: Span,
    used_as: Use,
}

impl Stencil {
    /// Fills a batch that has only its device's name so far, if the payload fits.
    pub fn fill(&mut self, payload: &str, times: Times<'_>, batch: &mut Batch) -> bool {
        if self.tries == 0 {
            return false;
        }
        let (earlier, name) = (self.text.len(), batch.text.len());
        batch.text.insert_str(0, &self.text);
        batch.readings.extend_from_slice(&self.readings);
        if vectorised!(_ => self.read_blanks(payload, times, batch)).is_none() {
            batch.text.truncate(earlier + name);
            batch.text.drain(..earlier);
            batch.readings.clear();
            self.tries -= 1;
            return false;
        }
        for (readings, time) in &self.stamps {
            let time = Some(self.times[*time]);
            batch.readings[readings.clone()].iter_mut().for_each(|reading| reading.time = time);
        }
        batch.measurements.extend_from_slice(&self.measurements);
        (batch.device, self.tries) = (Span::new(earlier, earlier + name), PATIENCE);
        true
    }

    #[inline(always)]
    fn read_blanks(
        &mut self,
        payload: &str,
        mut times: Times<'_>,
        batch: &mut Batch,
    ) -> Option<()> {
        let (text, mut rest) = (self.text.as_bytes(), payload.as_bytes());
        let mut parser = Parser::new(payload, batch);
        self.times.clear();
        for Blank { before, used_as } in &self.blanks {
            let (between, blank) = rest.split_at_checked(before.len())?;
            is_same(between, &text[before.range()]).then_some(())?;
            let leaf;
            (leaf, rest) = match leading_number(blank) {
                Some((number, length)) => (Value::Number(number), &blank[length..]),
                None => {
                    let (leaf, end) = parser.leaf_at(payload.len() - blank.len())?;
                    (leaf, &payload.as_bytes()[end..])
                }
            };
            match *used_as {
                Use::Value(reading) => parser.batch.readings[reading as usize].value = leaf,
                Use::Time => self.times.push(times.read(leaf, parser.batch).ok()??),
                Use::Unread | Use::Deciding => {}
            }
        }
        (*rest == text[self.ending.range()]).then_some(())
    }

    /// Takes note of a message that was read in full. `payload` is where the batch has it.
    pub fn note(&mut self, tree: &Tree, payload: Span, batch: &Batch) {
        let is_due = self.misfits.is_multiple_of(CUT_EVERY);
        self.misfits = self.misfits.wrapping_add(1);
        // An array is nearly all values anyway, and a list of leaves may be an array next time.
        let is_array = |node: usize| {
            let is_leaf = |item| tree.peek(item).is_some();
            tree.nodes[node].kind == NodeKind::List
                && tree.children(node).next().is_some_and(is_leaf)
        };
        let has_array = || !batch.numbers.is_empty() || (0..tree.nodes.len()).any(is_array);
        if is_due && batch.text.len() <= MOST_BYTES && !has_array() {
            *self = Self { misfits: self.misfits, ..Self::cut(tree, payload, batch) };
        }
    }

    fn cut(tree: &Tree, payload: Span, batch: &Batch) -> Self {
        let (mut blanks, mut time_nodes, mut end) = (Vec::new(), Vec::new(), payload.range().start);
        // Bad quality stays bad, whatever value stands beside it.
        let is_bad = |reading: u32| {
            let value = batch.readings[reading as usize].value;
            matches!(value, Value::Number(number) if number.is_nan())
        };
        for (index, node) in tree.nodes.iter().enumerate() {
            match (node.kind, node.used_as.get()) {
                (NodeKind::Object | NodeKind::List, _) | (_, Use::Deciding) => {}
                (_, Use::Value(reading)) if is_bad(reading) => {}
                (_, used_as) => {
                    blanks.push(Blank { before: Span::new(end, node.text.range().start), used_as });
                    time_nodes.extend((used_as == Use::Time).then_some(index));
                    end = node.text.range().end;
                }
            }
        }
        let stamp = |(readings, node): &(Range<usize>, usize)| {
            Some((readings.clone(), time_nodes.binary_search(node).ok()?))
        };
        Self {
            text: batch.text.clone(),
            readings: batch.readings.clone(),
            measurements: batch.measurements.clone(),
            blanks,
            ending: Span::new(end, payload.range().end),
            stamps: batch.stamps.iter().filter_map(stamp).collect(),
            tries: PATIENCE,
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use crate::decode::{Batch, Decoder, Format, Message, Source};

    #[test]
    fn messages_of_one_form_are_read_in_full_only_once() {
        let source = Source::new("#".parse().unwrap(), Format::Kepware);
        let mut decoder = Decoder::new(source, TimeZone::UTC);
        for second in 10..60 {
            let payload = format!(
                r#"{{"seq": {second}, "values": [{{"id": "p.x", "v": {second}, "q": true, "t": "2027-01-02T09:00:{second}Z"}}]}}"#
            );
            let message = Message { topic: "gw", payload: payload.as_bytes(), retained: false };
            decoder.decode(message, None, &mut Batch::default()).unwrap();
        }
        assert_eq!(decoder.stencil.misfits, 1);
    }
}
