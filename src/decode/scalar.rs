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

pub fn finite(number: f64) -> f64 {
    if number.is_finite() { number } else { f64::NAN }
}

const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The number at the start of `bytes`, and how many bytes it takes.
#[inline]
pub fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    // Sensors send short decimals, which one division converts exactly, in half the library's time.
    let start = usize::from(bytes.first() == Some(&b'-'));
    let (mut end, mut digits) = (start, 0_u64);
    let mut take_digits = |end: &mut usize| {
        while let Some(digit @ 0..=9) = bytes.get(*end).map(|byte| byte.wrapping_sub(b'0')) {
            digits = digits.wrapping_mul(10).wrapping_add(u64::from(digit));
            *end += 1;
        }
    };
    take_digits(&mut end);
    let point = end;
    if bytes.get(end) == Some(&b'.') {
        end += 1;
        take_digits(&mut end);
    }
    if point == start || end - start > 15 || matches!(bytes.get(end), Some(b'e' | b'E')) {
        let (number, length) = fast_float2::parse_partial(bytes).ok()?;
        return Some((finite(number), length));
    }
    let size = digits as i64 as f64 / POWERS_OF_TEN[(end - point).saturating_sub(1)];
    Some((if start == 1 { -size } else { size }, end))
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
                let read = leading_number(format!("{text},1").as_bytes());
                assert_eq!(read, Some((text.parse().unwrap(), text.len())), "{text}");
            }
        }
        assert_eq!(leading_number(b"-"), None);
    }
}
