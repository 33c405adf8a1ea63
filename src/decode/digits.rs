//! Decimal numbers, read eight bytes at a time. Long ones go to a general parser.

pub fn finite(number: f64) -> f64 {
    if number.is_finite() { number } else { f64::NAN }
}

const POWERS_OF_TEN: [u32; 9] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The number at the start of `bytes`, and how many bytes it takes.
#[inline(always)]
pub fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    let sign = usize::from(bytes.first() == Some(&b'-'));
    match short_decimal(&bytes[sign..]) {
        Some((decimal, length)) => Some((signed(sign, decimal), sign + length)),
        None => any_number(bytes),
    }
}

/// The finite number that the first `length` bytes spell. Knowing its end halves the work.
#[inline(always)]
pub fn number_of_length(bytes: &[u8], length: usize) -> Option<f64> {
    let sign = usize::from(bytes.first() == Some(&b'-'));
    let packed = word(&bytes[sign..]).and_then(|word| packed(word, length.wrapping_sub(sign)));
    match packed {
        Some(decimal) => Some(signed(sign, decimal)),
        None => leading_number(bytes).filter(|it| it.1 == length && !it.0.is_nan()).map(|it| it.0),
    }
}

#[inline(never)]
fn any_number(bytes: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(bytes).ok().map(|(number, length)| (finite(number), length))
}

/// A number's digits as one integer, and how many of them follow the point.
type Digits = (i64, usize);

#[inline(always)]
fn signed(sign: usize, (digits, places): Digits) -> f64 {
    // Both are exact, so the quotient is rounded as it should be.
    let size = digits as f64 / f64::from(POWERS_OF_TEN[places]);
    f64::from_bits(size.to_bits() | (sign as u64) << 63)
}

/// What sensors mostly send, with its length: up to seven digits on each side of the point.
#[inline(always)]
fn short_decimal(bytes: &[u8]) -> Option<(Digits, usize)> {
    let head = word(bytes)?;
    let marks = others(head);
    let point = marks.trailing_zeros() as usize / 8;
    if !(1..8).contains(&point) {
        return None;
    }
    let end = (marks & (marks - 1)).trailing_zeros() as usize / 8;
    let (digits, length) = if bytes[point] != b'.' {
        ((integer(head, point), 0), point)
    } else if !bytes.get(end).is_some_and(u8::is_ascii_digit) {
        ((integer(without(head, 1 << (8 * point)), end), end - point - 1), end)
    } else {
        let tail = word(&bytes[point + 1..]).filter(|tail| others(*tail) != 0)?;
        let places = others(tail).trailing_zeros() as usize / 8;
        let whole = integer(head, point) * i64::from(POWERS_OF_TEN[places]);
        ((whole + integer(tail, places), places), point + 1 + places)
    };
    bytes.get(length).is_none_or(|next| next | 0x20 != b'e').then_some((digits, length))
}

/// The start of a word, if it has two to eight bytes and at most one point among digits.
#[inline(always)]
fn packed(word: u64, length: usize) -> Option<Digits> {
    let own = (2..=8).contains(&length).then(|| word << (64 - 8 * length))?;
    let point = others(own) >> 7;
    if point == 0 {
        return Some((integer(own, 8), 0));
    }
    let is_point = own & point.wrapping_mul(0xFF) == point.wrapping_mul(u64::from(b'.' ^ b'0'));
    (is_point && point.is_power_of_two())
        .then(|| (integer(without(own, point), 8), point.leading_zeros() as usize / 8))
}

const EACH_BYTE: u64 = u64::MAX / 255;

/// The next eight bytes, with each digit as its value.
#[inline(always)]
fn word(bytes: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0')))
}

/// The top bit of each byte that is no digit.
#[inline(always)]
fn others(word: u64) -> u64 {
    (((word & (EACH_BYTE * 127)) + EACH_BYTE * 118) | word) & (EACH_BYTE << 7)
}

/// Moves the digits before the point up over it. `point` is the lowest bit of its byte.
#[inline(always)]
fn without(word: u64, point: u64) -> u64 {
    let before = point - 1;
    ((word & before) << 8) | (word & (!before << 8))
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
            let cell = &bytes[..random.usize(..=bytes.len())];
            let alone = any_number(cell).filter(|it| it.1 == cell.len() && !it.0.is_nan());
            let read = number_of_length(&[cell, b";12345678"].concat(), cell.len());
            assert_eq!(read.map(f64::to_bits), alone.map(|it| it.0.to_bits()), "{cell:?}");
        }
    }
}
