//! The readings of one message, in buffers that are reused for the next.

use crate::time::Time;

/// A stretch of a batch's text or numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// NaN stands for bad quality.
    Number(f64),
    Text(Span),
    Array(Span),
}

impl Value {
    pub const BAD: Self = Self::Number(f64::NAN);
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Empty for the device of the whole message.
    pub device: Span,
    pub channel: Span,
    pub time: Option<Time>,
    pub value: Value,
}

/// What a message says besides its readings.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// The device's publisher announced its death.
    Death(String),
    /// The device's node has begun anew, and speaks for it again only with its birth.
    Unborn(String),
    /// Messages of this Sparkplug node were lost.
    SequenceGap(String),
    /// This Sparkplug node, `group/node`, should repeat its births.
    NeedsBirth(String),
}

#[derive(Debug, Default)]
pub struct Batch {
    pub readings: Vec<Reading>,
    pub notices: Vec<Notice>,
    /// The device that the topic or the configuration names; known even if the payload is junk.
    pub device: Span,
    /// Whether any reading has a device of its own.
    pub names_devices: bool,
    pub sample_rate: Option<f64>,
    /// The readings of each record that has a name beside its members', with that name.
    pub(super) measurements: Vec<(std::ops::Range<usize>, Span)>,
    /// The readings of each record that has a time, with that time's node.
    pub(super) stamps: Vec<(std::ops::Range<usize>, usize)>,
    pub(super) text: String,
    pub(super) numbers: Vec<f32>,
}

impl Batch {
    pub fn text(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// Quicker than `text`, for comparing.
    pub fn bytes(&self, span: Span) -> &[u8] {
        &self.text.as_bytes()[span.range()]
    }

    pub fn numbers(&self, span: Span) -> &[f32] {
        &self.numbers[span.range()]
    }

    pub fn device_of(&self, reading: &Reading) -> &str {
        self.text(if reading.device.is_empty() { self.device } else { reading.device })
    }

    pub(super) fn clear(&mut self) {
        self.readings.clear();
        self.notices.clear();
        self.measurements.clear();
        self.stamps.clear();
        self.text.clear();
        self.numbers.clear();
        (self.device, self.sample_rate) = (Span::default(), None);
    }

    pub(super) fn keep(&mut self, text: &str) -> Span {
        self.text.push_str(text);
        Span::new(self.text.len() - text.len(), self.text.len())
    }

    /// `first`, `mark` and `second` as one name, or just `second` if there is no `first`.
    pub(super) fn join(&mut self, first: Span, mark: &str, second: Span) -> Result<Span, String> {
        if first.is_empty() {
            return Ok(second);
        }
        if first.len() + mark.len() + second.len() > crate::limits::NAME_BYTES {
            return Err(format!("a name is longer than {} bytes", crate::limits::NAME_BYTES));
        }
        let start = self.text.len();
        self.text.extend_from_within(first.range());
        self.text.push_str(mark);
        self.text.extend_from_within(second.range());
        Ok(Span::new(start, self.text.len()))
    }

    /// A number if the text spells one, else the text.
    pub(super) fn value_of(&self, text: Span) -> Value {
        super::scalar::number(self.text(text)).map_or(Value::Text(text), Value::Number)
    }
}
