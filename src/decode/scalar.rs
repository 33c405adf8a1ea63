//! A single value written as text.

const TRUE: [&str; 6] = ["true", "on", "yes", "open", "running", "run"];
const FALSE: [&str; 6] = ["false", "off", "no", "closed", "stopped", "stop"];

/// The number that `text` stands for; NaN if it spells an infinite or undefined one.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match fast_float2::parse(text) {
        Ok(number) => Some(finite(number)),
        Err(_) if among(TRUE) => Some(1.0),
        Err(_) if among(FALSE) => Some(0.0),
        Err(_) => None,
    }
}

/// OPC's classic codes, which Ignition's and most historians' follow.
pub fn is_good_quality(code: f64) -> bool {
    (192.0..=219.0).contains(&code)
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

pub fn finite(number: f64) -> f64 {
    if number.is_finite() { number } else { f64::NAN }
}

const POWERS_OF_TEN: [u32; 9] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The number at the start of `bytes`, and how many bytes it takes.
#[inline(always)]
pub fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    bytes.first_chunk().and_then(short_decimal).or_else(|| any_number(bytes))
}

#[inline(never)]
fn any_number(bytes: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(bytes).ok().map(|(number, length)| (finite(number), length))
}

/// What sensors mostly send: up to seven digits on each side of the point. It does not branch on
/// their count, and one division converts them exactly. The end is found first and apart from the
/// value, as the next number waits only for that.
#[inline(always)]
fn short_decimal(bytes: &[u8; 18]) -> Option<(f64, usize)> {
    let word = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?) ^ ZEROS);
    let (start, first) = (usize::from(bytes[0] == b'-'), word(0)?);
    let (head, tail) = (others(first) & !((start as u64) << 7), others(word(8)?));
    let point = head.trailing_zeros() as usize / 8;
    let end = match (bytes[point], head & head.wrapping_sub(1)) {
        (b'.', rest) => (u128::from(tail) << 64 | u128::from(rest)).trailing_zeros() as usize / 8,
        _ => point,
    };
    let places = end.saturating_sub(point + 1);
    if !(start + 1..8).contains(&point) || places > 7 || bytes[end] | 0x20 == b'e' {
        return None;
    }
    let whole = digits(first & !(0xFF * start as u64), point);
    let (fraction, scale) = (digits(word(point + 1)?, places), POWERS_OF_TEN[places]);
    let size =
        (i64::from(whole) * i64::from(scale) + i64::from(fraction)) as f64 / f64::from(scale);
    Some((f64::from_bits(size.to_bits() | (start as u64) << 63), end))
}

const EACH_BYTE: u64 = u64::MAX / 255;
const ZEROS: u64 = EACH_BYTE * b'0' as u64;

/// The top bit of each byte that is above nine.
#[inline(always)]
fn others(values: u64) -> u64 {
    (((values & (EACH_BYTE * 127)) + EACH_BYTE * 118) | values) & (EACH_BYTE << 7)
}

/// The number that the first `count` of these digits make, all at once.
#[inline(always)]
fn digits(values: u64, count: usize) -> u32 {
    let ones = values << 8 << (56 - 8 * count);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000).wrapping_add(fours >> 32)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let value = (random.f64() - 0.5) * 10_f64.powi(random.i32(-6..18));
            for text in [format!("{value:.*}", random.usize(0..18)), format!("{value:e}")] {
                let read =
                    leading_number(format!("{text},{}", "1".repeat(random.usize(..30))).as_bytes());
                assert_eq!(read, Some((text.parse().unwrap(), text.len())), "{text}");
            }
        }
        assert_eq!(leading_number(b"-"), None);
    }
}
