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
/// their count, and one division converts them exactly.
#[inline(always)]
fn short_decimal(bytes: &[u8; 18]) -> Option<(f64, usize)> {
    let start = usize::from(bytes[0] == b'-');
    let (whole, whole_digits) = digits(*bytes[start..].first_chunk()?);
    let point = start + whole_digits;
    let has_point = bytes[point] == b'.';
    let (fraction, places) =
        if has_point { digits(*bytes[point + 1..].first_chunk()?) } else { (0, 0) };
    let end = point + usize::from(has_point) + places;
    if !(1..8).contains(&whole_digits) || places == 8 || bytes[end] | 0x20 == b'e' {
        return None;
    }
    let scale = POWERS_OF_TEN[places];
    let size =
        (i64::from(whole) * i64::from(scale) + i64::from(fraction)) as f64 / f64::from(scale);
    Some((f64::from_bits(size.to_bits() | (start as u64) << 63), end))
}

/// The value and the count of the digits that `bytes` starts with, all eight at once.
#[inline(always)]
fn digits(bytes: [u8; 8]) -> (u32, usize) {
    const EACH: u64 = u64::MAX / 255;
    let values = u64::from_le_bytes(bytes) ^ (EACH * u64::from(b'0'));
    let above_nine = (values.wrapping_add(EACH * 118) | values) & (EACH << 7);
    let count = above_nine.trailing_zeros() / 8;
    let ones = values.unbounded_shl(64 - 8 * count);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32, count as usize)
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
