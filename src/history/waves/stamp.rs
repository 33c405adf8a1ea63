//! The time in a file's name.

use std::path::Path;

use crate::{
    history::Options,
    time::{Time, spelling::Stamp},
};

/// The longest stretch of the file's name that is a date with a time, or an epoch count.
pub(super) fn time_in_name(path: &Path, options: &Options) -> Option<Time> {
    let name = path.file_name()?.to_str()?;
    let is_digit = |at: usize| name.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let starts = (0..name.len()).filter(|&at| is_digit(at) && !is_digit(at.wrapping_sub(1)));
    let mut stretches = starts.flat_map(|start| {
        (start + 8..=name.len())
            .rev()
            .filter(|&end| !is_digit(end))
            .filter_map(move |end| name.get(start..end))
    });
    stretches.find_map(|text| {
        let digits = text.replace(['.', '_', '-', ' '], "");
        let spelled = |text: &str| Stamp::parse(text)?.alone(&options.zone).ok();
        match (digits.len(), digits.bytes().all(|byte| byte.is_ascii_digit())) {
            (14, true) => {
                spelled(text).or_else(|| spelled(&format!("{}T{}", &digits[..8], &digits[8..])))
            }
            (10 | 13, true) if digits == text => Time::from_epoch(text.parse().ok()?),
            _ => spelled(text),
        }
    })
}
