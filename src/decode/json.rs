//! JSON as devices write it.
//!
//! A strict parser loses the whole message over a bare `nan`, `inf` or `1e999`; here that costs one
//! value. It allocates nothing, and arrays of numbers go straight to where waveforms are read.

use super::{
    batch::{Batch, Span, Value},
    scalar::leading_number,
    tree::{NodeKind, Tree},
};
use crate::limits;

/// Parses `text` into `tree`, whose spans then point into `batch`.
pub fn parse(text: &str, batch: &mut Batch, tree: &mut Tree) -> Result<(), String> {
    let mut parser = Parser::new(text, batch);
    parser.value(tree, Span::default(), 0)?;
    // C programs often send their string's terminator along.
    match parser.peek() {
        0 => Ok(()),
        _ => Err(parser.expected("the end")),
    }
}

pub struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Where the batch keeps its copy of `bytes`.
    base: usize,
    pub batch: &'a mut Batch,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, batch: &'a mut Batch) -> Self {
        Self { bytes: text.as_bytes(), at: 0, base: batch.keep(text).range().start, batch }
    }

    /// The leaf at a place in the text, and where it ends.
    #[inline(never)]
    pub fn leaf_at(&mut self, place: usize) -> Option<(Value, usize)> {
        self.at = place;
        Some((self.leaf().ok()?, self.at))
    }

    /// The number or string that starts here.
    #[inline(always)]
    fn leaf(&mut self) -> Result<Value, String> {
        match self.bytes.get(self.at) {
            Some(b'"') => self.string().map(Value::Text),
            _ => self.number().map(Value::Number).ok_or_else(|| self.expected("a value")),
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> String {
        format!("it is not JSON: expected {what} at byte {}", self.at)
    }

    /// The next byte that is not white space, or 0.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.bytes.get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    #[inline(always)]
    fn skip(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn value(&mut self, tree: &mut Tree, key: Span, depth: usize) -> Result<(), String> {
        if matches!(self.peek(), b'{' | b'[') {
            return self.container(tree, key, depth + 1);
        }
        let start = self.base + self.at;
        let node = tree.push(key, NodeKind::Leaf(self.leaf()?))?;
        tree.nodes[node].text = Span::new(start, self.base + self.at);
        Ok(())
    }

    fn container(&mut self, tree: &mut Tree, key: Span, depth: usize) -> Result<(), String> {
        if depth > limits::NESTING {
            return Err(format!("it is nested deeper than {} levels", limits::NESTING));
        }
        let (kind, closer) = if self.bytes[self.at] == b'{' {
            (NodeKind::Object, b'}')
        } else {
            (NodeKind::List, b']')
        };
        self.at += 1;
        if kind == NodeKind::List
            && let Some(numbers) = self.numbers()
        {
            return tree.push(key, NodeKind::Leaf(Value::Array(numbers))).map(drop);
        }
        let parent = tree.push(key, kind)?;
        while !self.skip(closer) {
            let mut key = Span::default();
            if kind == NodeKind::Object {
                key = self.string()?;
                if !self.skip(b':') {
                    return Err(self.expected("a colon"));
                }
            }
            self.value(tree, key, depth)?;
            if !self.skip(b',') && self.peek() != closer {
                return Err(self.expected("a comma"));
            }
        }
        tree.close(parent);
        Ok(())
    }

    /// The rest of a list, if it holds only numbers.
    fn numbers(&mut self) -> Option<Span> {
        let (from, start) = (self.at, self.batch.numbers.len());
        self.peek();
        while let Some(number) = self.number() {
            self.batch.numbers.push(number as f32);
            if self.skip(b']') {
                return Some(Span::new(start, self.batch.numbers.len()));
            } else if !self.skip(b',') {
                break;
            }
            self.peek();
        }
        self.at = from;
        self.batch.numbers.truncate(start);
        None
    }

    #[inline(always)]
    fn number(&mut self) -> Option<f64> {
        let rest = &self.bytes[self.at..];
        let (number, length) = leading_number(rest).or_else(|| {
            let words = [("true", 1.0), ("false", 0.0), ("null", f64::NAN), ("ovf", f64::NAN)];
            let (word, number) =
                words.iter().find(|(word, _)| rest.starts_with(word.as_bytes()))?;
            Some((*number, word.len()))
        })?;
        self.at += length;
        Some(number)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Span, String> {
        if !self.skip(b'"') {
            return Err(self.expected("a quote"));
        }
        let start = self.at;
        self.at += plain_length(&self.bytes[start..]);
        if self.bytes.get(self.at) != Some(&b'"') {
            return self.escaped_string(start);
        }
        self.at += 1;
        Ok(Span::new(self.base + start, self.base + self.at - 1))
    }

    #[cold]
    fn escaped_string(&mut self, start: usize) -> Result<Span, String> {
        let mut strings =
            serde_json::Deserializer::from_slice(&self.bytes[start - 1..]).into_iter::<String>();
        let text =
            strings.next().and_then(Result::ok).ok_or_else(|| self.expected("a closing quote"))?;
        self.at = start - 1 + strings.byte_offset();
        Ok(self.batch.keep(&text))
    }
}

/// How many bytes come before a quote or a backslash. Names are too short for `memchr` to pay.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = zero_bytes(word ^ (ONES * u64::from(b'"')))
            | zero_bytes(word ^ (ONES * u64::from(b'\\')));
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\')).count()
}
