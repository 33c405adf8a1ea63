//! Users' names as parts of topics, file names, spreadsheets and sentences.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// A name as exactly one topic level or file name. Reversible, so two names never collide.
pub fn escape(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for character in name.chars() {
        // Brokers drop a client that sends a control character or a non-character in a topic.
        let code = u32::from(character);
        let forbidden =
            character.is_control() || (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE;
        if forbidden || "/\\+#%".contains(character) || (character == '.' && escaped.is_empty()) {
            escaped
                .extend(character.to_string().bytes().map(percent_encoding::percent_encode_byte));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A name that Ignition takes as one tag or folder. One that had to be changed gets a hash of the
/// original, so that two names do not collide.
pub fn tag_name(name: &str) -> String {
    let fits = |(at, character): (usize, char)| {
        let is_allowed = character.is_alphanumeric() || (at > 0 && " -():'".contains(character));
        if is_allowed { character } else { '_' }
    };
    let tag: String = name.char_indices().map(fits).collect();
    if tag == name {
        tag
    } else {
        format!("{tag}-{:06x}", stable_hash(name.as_bytes()) & 0xFF_FFFF)
    }
}

pub fn unescape(level: &str) -> Cow<'_, str> {
    percent_decode_str(level).decode_utf8_lossy()
}

/// Text that a spreadsheet will not run as a formula.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Text that cannot steer a terminal or forge a log line.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}

/// Lines, each after any empty ones that it starts with, in which no name can forge another.
pub fn text(lines: &[String]) -> String {
    let line = |line: &String| match line.strip_prefix('\n') {
        Some(rest) => format!("\n{}", printable(rest)),
        None => printable(line),
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The start of some input, quoted for a message.
pub fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    format!("`{}{}`", printable(&start), if start.len() < text.len() { "…" } else { "" })
}

/// "a, b, c and 4 more".
pub fn list<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 row", "2 rows".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `typed` most likely stands for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let best = candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.8).then_some(best)
}

/// The place of the name that was typed; letter case counts only where it tells two apart.
pub fn position<'a>(
    typed: &str,
    mut names: impl Iterator<Item = &'a str> + Clone,
) -> Option<usize> {
    let exact = names.clone().position(|name| name == typed);
    exact.or_else(|| names.position(|name| name.to_lowercase() == typed.to_lowercase()))
}

/// The same, or else what there is.
pub fn find_name<'a>(
    typed: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, String> {
    position(typed.trim(), names.clone()).ok_or_else(|| match closest(typed, names.clone()) {
        Some(meant) => format!("no channel `{typed}`; did you mean `{meant}`?"),
        None => format!("no channel `{typed}`; it has {}", list(&names.collect::<Vec<_>>())),
    })
}

/// A number with `digits` significant digits and no trailing zeros.
pub fn figure(value: f64, digits: usize) -> String {
    if value != 0.0 && !(1e-5..1e12).contains(&value.abs()) {
        return format!("{value:.*e}", digits.saturating_sub(1));
    }
    let whole_digits = if value == 0.0 { 1 } else { value.abs().log10().floor() as i32 + 1 };
    let text = format!("{value:.*}", (digits as i32 - whole_digits).max(0) as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// Sorts pump-2 before pump-10.
pub fn natural_order(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let mut key = Vec::with_capacity(name.len() + 4);
    for run in runs {
        key.extend(
            run[0].is_ascii_digit().then_some([b'0', run.len() as u8]).into_iter().flatten(),
        );
        key.extend(run);
    }
    key
}

/// A hash that stays the same across releases and machines (FNV-1a).
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Most names are short, and take no call to compare.
#[inline(always)]
pub fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            8..=16 => ends_agree::<8>(a, b),
            4..8 => ends_agree::<4>(a, b),
            17..=32 => ends_agree::<16>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_level_and_comes_back_whole() {
        for name in
            ["../../etc/passwd", "a/#", "+", "50%2F", "nul\0", "\u{FFFF}", "Pumpe Süd", ".."]
        {
            let level = escape(name);
            assert!(!level.contains(['/', '+', '#', '\0', '\u{FFFF}']) && !level.starts_with('.'));
            assert_eq!(unescape(&level), name);
        }
        assert_eq!(escape("Pumpe Süd-2.a"), "Pumpe Süd-2.a");
    }

    #[test]
    fn tag_names_hold_nothing_that_ignition_refuses_and_stay_apart() {
        let tags = ["@gw.broker", "a.b", "a/b", "a%b", "a_b", "Pumpe Süd-2"].map(tag_name);
        assert!(tags.iter().all(|tag| !tag.contains(['@', '.', '%', '/'])));
        assert_eq!(std::collections::BTreeSet::from(tags.clone()).len(), tags.len());
        assert_eq!(tags[4..], ["a_b", "Pumpe Süd-2"]);
    }

    #[test]
    fn formulas_become_text() {
        assert_eq!(spreadsheet_text("=SUM(A1)"), "'=SUM(A1)");
        assert_eq!(spreadsheet_text("vib-x"), "vib-x");
    }

    #[test]
    fn figures_are_short() {
        let shown = [4.9012, 2700.4, 0.000_231, 0.0, 1e300].map(|value| figure(value, 3));
        assert_eq!(shown, ["4.9", "2700", "0.000231", "0", "1.00e300"]);
    }
}
