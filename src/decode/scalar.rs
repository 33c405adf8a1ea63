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
    let sign = usize::from(bytes.first() == Some(&b'-'));
    let Some((digits, places, length)) = short_decimal(&bytes[sign..]) else {
        return any_number(bytes);
    };
    // Both are exact, so the quotient is rounded as it should be.
    let size = digits as f64 / f64::from(POWERS_OF_TEN[places]);
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), sign + length))
}

#[inline(never)]
fn any_number(bytes: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(bytes).ok().map(|(number, length)| (finite(number), length))
}

/// What sensors mostly send: up to seven digits on each side of the point. Gives them as one
/// integer, how many follow the point, and the length. It takes eight bytes at a time.
#[inline(always)]
fn short_decimal(bytes: &[u8]) -> Option<(i64, usize, usize)> {
    let (head, marks) = word(bytes)?;
    let point = marks.trailing_zeros() as usize / 8;
    if !(1..8).contains(&point) {
        return None;
    }
    let end = (marks & (marks - 1)).trailing_zeros() as usize / 8;
    let (digits, places, length) = if bytes[point] != b'.' {
        (integer(head, point), 0, point)
    } else if !bytes.get(end).is_some_and(u8::is_ascii_digit) {
        // The whole part moves up over the point.
        let whole = (1 << (8 * point)) - 1;
        (integer(((head & whole) << 8) | (head & (!whole << 8)), end), end - point - 1, end)
    } else {
        let (tail, marks) = word(&bytes[point + 1..]).filter(|(_, marks)| *marks != 0)?;
        let places = marks.trailing_zeros() as usize / 8;
        let whole = integer(head, point) * i64::from(POWERS_OF_TEN[places]);
        (whole + integer(tail, places), places, point + 1 + places)
    };
    bytes.get(length).is_none_or(|next| next | 0x20 != b'e').then_some((digits, places, length))
}

/// The next eight bytes as digits, and the top bit of each that is none.
#[inline(always)]
fn word(bytes: &[u8]) -> Option<(u64, u64)> {
    const EACH: u64 = u64::MAX / 255;
    let values = u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH * u64::from(b'0'));
    Some((values, (((values & (EACH * 127)) + EACH * 118) | values) & (EACH << 7)))
}

/// The number that the first `count` of these digits make.
#[inline(always)]
fn integer(digits: u64, count: usize) -> i64 {
    let ones = digits.unbounded_shl(64 - 8 * count as u32);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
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

    #[test]
    fn the_short_cut_ends_where_the_full_parser_does() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200_000 {
            let bytes = (0..random.usize(..20)).map(|_| random.choice(b"0123456789019..-eE,\xb5"));
            let bytes: Vec<u8> = bytes.flatten().copied().collect();
            let bits = |read: Option<(f64, usize)>| read.map(|it| (it.0.to_bits(), it.1));
            assert_eq!(bits(leading_number(&bytes)), bits(any_number(&bytes)), "{bytes:?}");
        }
    }
}
