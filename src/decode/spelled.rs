//! Numbers as spreadsheets show them: decimal commas, thousands marks, units.

use super::scalar::{self, Decimal};

impl Decimal {
    fn mark(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

const SPACES: [char; 5] = [' ', '\u{A0}', '\u{202F}', '\'', '’'];
const PREFIXES: [(&str, f64); 7] =
    [("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("m", 1e-3), ("µ", 1e-6), ("μ", 1e-6)];

/// A cell cut into its parts.
#[derive(Clone, Copy, Debug)]
pub struct Spelled<'a> {
    negative: bool,
    digits: &'a str,
    exponent: &'a str,
    pub unit: &'a str,
}

impl<'a> Spelled<'a> {
    pub fn split(cell: &'a str) -> Option<Self> {
        let cell = cell.trim().trim_start_matches('\'');
        let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let minus = bracketed.or(cell.strip_prefix(['-', '−', '–'])).or(cell.strip_suffix('-'));
        let rest = minus.unwrap_or(cell.strip_prefix('+').unwrap_or(cell));
        let in_number = |c: char| c.is_ascii_digit() || c == '.' || c == ',' || SPACES.contains(&c);
        let digits =
            rest[..rest.find(|c| !in_number(c)).unwrap_or(rest.len())].trim_end_matches(SPACES);
        let rest = &rest[digits.len()..];
        let power = rest
            .strip_prefix(['e', 'E'])
            .map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
        let after = power
            .filter(|power| power.starts_with(|c: char| c.is_ascii_digit()))
            .map(|power| power.trim_start_matches(|c: char| c.is_ascii_digit()));
        let (exponent, unit) = rest.split_at(rest.len() - after.map_or(rest.len(), str::len));
        let unit = unit.trim();
        let is_unit = unit.chars().next().is_none_or(|c| c.is_alphabetic() || "%°‰℃℉".contains(c))
            && unit.len() <= 12
            && !unit.contains(':');
        (is_unit && digits.contains(|c: char| c.is_ascii_digit())).then_some(Self {
            negative: minus.is_some(),
            digits,
            exponent,
            unit,
        })
    }

    /// Its value if `decimal` is the decimal mark and any other mark divides thousands.
    fn value_with(&self, decimal: Decimal) -> Option<f64> {
        let (whole, fraction) = self.digits.split_once(decimal.mark()).unwrap_or((self.digits, ""));
        let mut groups = whole.split(|c: char| c == decimal.other().mark() || SPACES.contains(&c));
        let first = groups.next()?;
        let grouped = first.len() < whole.len();
        if (grouped && (!(1..=3).contains(&first.len()) || first.starts_with('0')))
            || groups.any(|group| group.len() != 3)
        {
            return None;
        }
        let mut plain = String::with_capacity(self.digits.len() + 8);
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend([".", fraction, self.exponent]);
        let size: f64 = fast_float2::parse(plain).ok()?;
        Some(scalar::finite(if self.negative { -size } else { size }))
    }

    /// The decimal mark, if only one of the two makes sense of it.
    pub fn proves(&self) -> Option<Decimal> {
        match (self.value_with(Decimal::Point), self.value_with(Decimal::Comma)) {
            (Some(_), None) => Some(Decimal::Point),
            (None, Some(_)) => Some(Decimal::Comma),
            _ => None,
        }
    }

    /// Whether it is like 1,234: a thousand times more with one mark than with the other.
    pub fn hinges_on_comma(&self) -> bool {
        self.digits.contains(',')
            && self.proves().is_none()
            && self.value_with(Decimal::Point).is_some()
    }

    /// Where no mark is settled, a lone one is decimal.
    pub fn value(&self, settled: Option<Decimal>) -> Option<f64> {
        let likely = settled.unwrap_or(if self.digits.contains(',') {
            Decimal::Comma
        } else {
            Decimal::Point
        });
        self.value_with(likely).or_else(|| self.value_with(likely.other()))
    }
}

/// A suffix that only multiplies, as dashboards write them.
fn multiplier(suffix: &str) -> Option<f64> {
    let known =
        [("", 1.0), ("k", 1e3), ("K", 1e3), ("M", 1e6), ("Mil", 1e6), ("G", 1e9), ("Bil", 1e9)];
    known.iter().find(|(name, _)| *name == suffix).map(|(_, factor)| *factor)
}

/// The unit of a channel whose first cells have these suffixes. K alone is kelvin.
pub fn unit_of<'a>(suffixes: impl Iterator<Item = &'a str>) -> &'a str {
    let mut suffixes: Vec<&str> = suffixes.take(100).collect();
    let first = suffixes.first().copied();
    suffixes.sort_unstable();
    let runs = suffixes.chunk_by(|a, b| a == b).filter(|run| 10 * run.len() >= suffixes.len());
    let units = runs.filter(|run| {
        multiplier(run[0]).is_none() || (run[0] == "K" && run.len() == suffixes.len())
    });
    units.max_by_key(|run| (run.len(), Some(run[0]) == first)).map_or("", |run| run[0])
}

/// What turns a number with the suffix `own` into `unit`, where they differ only by a prefix such as k.
pub fn factor(own: &str, unit: &str) -> Option<f64> {
    let scale =
        |unit: &str| unit.trim_start_matches('°').trim_start_matches("deg").trim().to_string();
    if unit.is_empty() {
        return multiplier(own);
    } else if !own.is_empty() && scale(own) == scale(unit) {
        return Some(1.0);
    } else if own.is_empty() {
        return (unit != "K").then_some(1.0);
    }
    let readings = |unit: &str| {
        PREFIXES.map(|(prefix, factor)| {
            unit.strip_prefix(prefix).map(|base| (base.to_string(), factor))
        })
    };
    let (own, wanted) = (readings(own), readings(unit));
    let mut pairs = own
        .iter()
        .flatten()
        .flat_map(|own| wanted.iter().flatten().map(move |wanted| (own, wanted)));
    pairs
        .find(|(own, wanted)| own.0 == wanted.0 && !own.0.is_empty())
        .map(|(own, wanted)| own.1 / wanted.1)
}

pub fn is_number(cell: &str) -> bool {
    Spelled::split(cell).and_then(|spelled| spelled.value(None)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cell: &str, settled: Option<Decimal>) -> Option<f64> {
        Spelled::split(cell)?.value(settled)
    }

    #[test]
    fn numbers_in_local_dress() {
        for cell in [
            "-1234.5",
            "-1.234,5",
            "−1,234.5",
            "-1 234,5 mm/s",
            "(1'234.5)",
            "-1,2345E+3",
            "1234,5-",
        ] {
            assert_eq!(read(cell, None), Some(-1234.5), "{cell}");
        }
        assert_eq!(read("1.234", Some(Decimal::Comma)), Some(1234.0));
        assert_eq!(read("0.234", Some(Decimal::Comma)), Some(0.234));
    }

    #[test]
    fn other_things_are_not_numbers() {
        for cell in
            ["I/O Timeout", "2027-01-02", "10:00", "1.2.3", "-", "#N/A", "1/2", "02.01.2027"]
        {
            assert_eq!(read(cell, None), None, "{cell}");
        }
    }

    #[test]
    fn prefixes_convert_and_other_units_do_not() {
        let factor = |cell, unit| factor(Spelled::split(cell).unwrap().unit, unit);
        assert_eq!(
            [factor("1.2 kW", "W"), factor("3 mm/s", "m/s"), factor("70 °F", "°C")],
            [Some(1e3), Some(1e-3), None]
        );
        assert_eq!([factor("20 degC", "°C"), factor("20 C", "°C")], [Some(1.0); 2]);
    }
}
