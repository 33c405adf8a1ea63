//! The times in one message.

use super::batch::{Batch, Span, Value};
use crate::time::{Time, spelling::Calendar};

pub struct Times<'a> {
    calendar: Calendar<'a>,
    /// The records of a message mostly repeat one time.
    last: Option<(Span, Option<Time>)>,
}

impl<'a> Times<'a> {
    pub fn new(calendar: Calendar<'a>) -> Self {
        Self { calendar, last: None }
    }

    /// `None` for a null, and for a clock that was never set.
    pub fn read(&mut self, leaf: Value, batch: &Batch) -> Result<Option<Time>, String> {
        match leaf {
            Value::Number(count) if count > 0.0 => match Time::from_epoch(count) {
                Some(time) => Ok(time.if_set()),
                None => Err(format!("the time {count:e} cannot be true")),
            },
            Value::Text(text) if text.len() > 64 => Err("its time is not a time".into()),
            Value::Text(text) => {
                let known = self.last.filter(|(last, _)| batch.bytes(*last) == batch.bytes(text));
                let time =
                    known.map_or_else(|| self.calendar.read(batch.text(text)), |it| Ok(it.1))?;
                self.last = Some((text, time));
                Ok(time)
            }
            _ => Ok(None),
        }
    }
}
