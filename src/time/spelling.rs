//! Dates as people and their programs spell them.
//!
//! Reading takes two steps, because only a whole column can tell 01/02 from 02/01, or which of
//! the two 02:30s of an autumn night is meant.

use jiff::{
    civil::Date,
    tz::{AmbiguousOffset, TimeZone},
};

use super::{DAY, HOUR, MINUTE, Micros, SECOND, Time};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
pub enum DateOrder {
    #[value(name = "dmy")]
    #[serde(rename = "dmy")]
    DayFirst,
    #[value(name = "mdy")]
    #[serde(rename = "mdy")]
    MonthFirst,
}

/// What it takes to read the time in a message.
#[derive(Clone, Copy)]
pub struct Calendar<'a> {
    pub zone: &'a TimeZone,
    pub order: Option<DateOrder>,
    /// It tells which of autumn's two like hours is meant.
    pub arrival: Option<Time>,
}

impl Calendar<'_> {
    /// `None` for the ways of saying that there is no time.
    pub fn read(&self, text: &str) -> Result<Option<Time>, String> {
        if text.is_empty()
            || ["0000-", "0001-", "1601-", "9999-"].iter().any(|year| text.starts_with(year))
        {
            return Ok(None);
        }
        let Some(stamp) = Stamp::parse(text) else {
            return Time::parse(text, self.zone).map(Time::if_set);
        };
        let both = stamp.candidates(self.order, self.zone).map_err(|why| {
            let cure = if why.contains("either way") { ", or set `date_order`" } else { "" };
            format!("the time {} is not understood: {why}{cure}", crate::names::excerpt(text))
        })?;
        let distance = |time: &Time| self.arrival.map(|arrival| (*time - arrival).abs());
        Ok(both.into_iter().min_by_key(distance).and_then(Time::if_set))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    /// Year, month and day.
    Known(i16, i8, i8),
    /// The year, and day and month in an order still to be settled.
    Either(i16, i8, i8),
    /// A time of day alone.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub day: Day,
    pub since_midnight: Option<Micros>,
    /// Seconds east of UTC, if the text says.
    pub offset: Option<i32>,
}

const MONTHS: [&str; 12] = [
    "jan",
    "feb fév",
    "mar mär mrz",
    "apr avr",
    "may mai",
    "jun juin",
    "jul juil",
    "aug aoû",
    "sep",
    "oct okt",
    "nov",
    "dec dez déc",
];
const IGNORED_WORDS: [&str; 14] =
    ["t", "at", "of", "st", "nd", "rd", "th", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// Only abbreviations that mean one thing worldwide.
const ZONES: [(&str, i32); 14] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("cet", 1),
    ("cest", 2),
    ("mez", 1),
    ("mesz", 2),
    ("est", -5),
    ("edt", -4),
    ("cdt", -5),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
    ("jst", 9),
];

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    /// Skips one of `marks` if a digit follows it.
    fn mark(&mut self, marks: &[char]) -> bool {
        let rest = self
            .0
            .strip_prefix(marks)
            .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    /// The rest of a time of day that starts with `first`, which is "10" or the compact "100000".
    fn clock(&mut self, first: &str, is_dated: bool) -> Option<Micros> {
        let (mut parts, mut has_seconds) = ([0; 3], true);
        if first.len() > 2 {
            let compact: Micros = first.parse().ok().filter(|_| matches!(first.len(), 4 | 6))?;
            let compact = if first.len() == 4 { compact * 100 } else { compact };
            parts = [compact / 10_000, compact / 100 % 100, compact % 100];
        } else {
            parts[0] = first.parse().ok()?;
            let mark = self.0.chars().next().filter(|mark| ":.-_".contains(*mark))?;
            for part in &mut parts[1..] {
                has_seconds = self.mark(&[mark]);
                if has_seconds {
                    *part = self.digits().parse().ok()?;
                }
            }
        }
        let fraction = if self.mark(&['.', ',', ':']) { self.digits() } else { "" };
        // A spreadsheet shows a time with fractions of a second as mm:ss.0.
        if !(has_seconds || fraction.is_empty() || is_dated) {
            parts.rotate_right(1);
        }
        let micros = fraction.bytes().chain([b'0'; 6]).take(6);
        let micros = micros.fold(0, |sum, digit| sum * 10 + Micros::from(digit - b'0'));
        let [hour, minute, second] = parts;
        (hour <= 24 && minute < 60 && second <= 60)
            .then(|| hour * HOUR + minute * MINUTE + second * SECOND + micros)
    }

    fn offset(&mut self) -> Option<i32> {
        let digits = self.digits();
        let number: i32 = digits.parse().ok()?;
        let (hours, minutes) = match digits.len() {
            4 => (number / 100, number % 100),
            _ if self.mark(&[':']) => (number, self.digits().parse().ok()?),
            _ => (number, 0),
        };
        (hours <= 18 && minutes < 60).then(|| hours * 3600 + minutes * 60)
    }
}

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.trim());
        let mut stamp = Self { day: Day::Absent, since_midnight: None, offset: None };
        let (mut numbers, mut count, mut month) = ([""; 3], 0, None);
        let mut date_mark = None;
        while let Some(next) = cursor.0.chars().next() {
            let dated = count + usize::from(month.is_some()) == 3;
            if next.is_ascii_digit() {
                let digits = cursor.digits();
                if stamp.since_midnight.is_none() && (dated || cursor.0.starts_with(':')) {
                    stamp.since_midnight = Some(cursor.clock(digits, dated)?);
                } else if count == 0
                    && digits.len() == 8
                    && cursor.0.starts_with(['T', '_', '-', ' '])
                {
                    (numbers, count) = ([&digits[..4], &digits[4..6], &digits[6..]], 3);
                } else {
                    *numbers.get_mut(count).filter(|_| !dated)? = digits;
                    count += 1;
                    date_mark = date_mark.or(cursor.0.chars().next());
                }
            } else if next.is_alphabetic() {
                match cursor.take(char::is_alphabetic) {
                    // RFC 3339 is most of what comes, and needs no search.
                    "T" => {}
                    "Z" => stamp.offset = Some(0),
                    word => stamp.read_word(&word.to_lowercase(), &mut month)?,
                }
            } else if stamp.since_midnight.is_some() && dated && cursor.mark(&['+', '-']) {
                stamp.offset = Some(cursor.offset()? * if next == '-' { -1 } else { 1 });
            } else if next == '[' && stamp.offset.is_some() {
                break;
            } else if cursor.take(|c| c.is_whitespace() || "-/.,_".contains(c)).is_empty() {
                return None;
            }
        }
        if count > 0 || month.is_some() {
            stamp.day = day(&numbers[..count], month, date_mark == Some('.'))?;
        }
        (stamp.day != Day::Absent || stamp.since_midnight.is_some()).then_some(stamp)
    }

    fn read_word(&mut self, word: &str, month: &mut Option<i8>) -> Option<()> {
        let starts = |stems: &str| stems.split(' ').any(|stem| word.starts_with(stem));
        if word == "am" || word == "pm" {
            let clock = self.since_midnight.filter(|clock| *clock < 13 * HOUR)?;
            self.since_midnight =
                Some(clock % (12 * HOUR) + if word == "pm" { 12 * HOUR } else { 0 });
        } else if let Some((_, hours)) = ZONES.iter().find(|(name, _)| *name == word) {
            self.offset = Some(hours * 3600);
        } else if let Some(index) = MONTHS.into_iter().position(starts) {
            month.replace(index as i8 + 1).is_none().then_some(())?;
        } else if !IGNORED_WORDS.contains(&word) && !word.ends_with("day") {
            return None;
        }
        Some(())
    }

    /// The order of day and month, if this date allows only one.
    pub fn order(&self) -> Option<DateOrder> {
        match self.day {
            Day::Either(_, first, _) if first > 12 => Some(DateOrder::DayFirst),
            Day::Either(_, _, second) if second > 12 => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// The instant meant, twice; or both candidates where clocks were set back.
    pub fn instants(&self, order: DateOrder, zone: &TimeZone) -> Result<[Time; 2], String> {
        let (year, month, day) = match (self.day, order) {
            (Day::Known(year, month, day), _)
            | (Day::Either(year, month, day), DateOrder::MonthFirst)
            | (Day::Either(year, day, month), DateOrder::DayFirst) => (year, month, day),
            (Day::Absent, _) => (1970, 1, 1),
        };
        let date = Date::new(year, month, day).map_err(|_| "there is no such date")?;
        let days = date.duration_since(Date::constant(1970, 1, 1)).as_secs() / 86_400;
        let clock = self.since_midnight.unwrap_or(0);
        let at = |offset: i32| Time(days * DAY + clock - Micros::from(offset) * SECOND);
        if let Some(offset) = self.offset.or((self.day == Day::Absent).then_some(0)) {
            return Ok([at(offset); 2]);
        }
        let minutes = clock.min(DAY - 1) / MINUTE;
        let local = date.at((minutes / 60) as i8, (minutes % 60) as i8, 0, 0);
        match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok([at(offset.seconds()); 2]),
            AmbiguousOffset::Fold { before, after } => {
                Ok([at(before.seconds()), at(after.seconds())])
            }
            AmbiguousOffset::Gap { .. } => Err(format!(
                "clocks in {} skip that time, so the data is in another time zone",
                zone.iana_name().unwrap_or("this time zone")
            )),
        }
    }

    /// The instant meant by a stamp that has no column to lean on.
    pub fn alone(&self, zone: &TimeZone) -> Result<Time, String> {
        Ok(self.candidates(None, zone)?[0])
    }

    fn candidates(&self, order: Option<DateOrder>, zone: &TimeZone) -> Result<[Time; 2], String> {
        let order = order.or(self.order());
        match self.day {
            Day::Absent => Err("it has no date".into()),
            Day::Either(_, first, second) if first != second && order.is_none() => {
                Err("day and month could be either way round; write it as 2027-01-31".into())
            }
            _ => self.instants(order.unwrap_or(DateOrder::DayFirst), zone),
        }
    }
}

/// The offset from UTC that a column's name states, as in "Date Time, GMT-08:00", in seconds.
pub fn offset_in(name: &str) -> Option<i32> {
    let name = name.to_lowercase().replace('−', "-").replace(' ', "");
    let mut cursor = Cursor(&name[name.find("utc").or(name.find("gmt"))? + 3..]);
    let sign = if cursor.0.starts_with('-') { -1 } else { 1 };
    if cursor.mark(&['+', '-']) { Some(sign * cursor.offset()?) } else { Some(0) }
}

fn day(numbers: &[&str], month: Option<i8>, dotted: bool) -> Option<Day> {
    let year = |text: &str| match (text.len(), text.parse::<i16>().ok()?) {
        (4, year) => (year >= 1900).then_some(year),
        (2, year) => Some(year + if year < 70 { 2000 } else { 1900 }),
        _ => None,
    };
    let small = |text: &str| text.parse().ok().filter(|n| text.len() <= 2 && (1..=31).contains(n));
    Some(match (numbers, month) {
        (&[y, d], Some(month)) if y.len() == 4 => Day::Known(year(y)?, month, small(d)?),
        (&[d, y], Some(month)) => Day::Known(year(y)?, month, small(d)?),
        (&[y, m, d], None) if y.len() == 4 => Day::Known(year(y)?, small(m)?, small(d)?),
        // Nobody writes the month first with dots.
        (&[d, m, y], None) if dotted => Day::Known(year(y)?, small(m)?, small(d)?),
        (&[first, second, y], None) => Day::Either(year(y)?, small(first)?, small(second)?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_in_many_spellings() {
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        for text in [
            "2027-01-25T13:00:00Z",
            "2027-01-25 14:00",
            "2027/01/25 14:00:00.000",
            "2027-01-25T08:00:00-05:00",
            "2027-01-25T14:00:00+0100",
            "20270125T130000Z",
            "2027-01-25_14-00-00",
            "25.01.2027 14:00:00,000",
            "25.01.27 14.00.00",
            "1/25/2027 2:00:00 PM",
            "25-Jan-27 14:00:00",
            "January 25th, 2027 2:00 pm",
            "Mon, 25 Jan 2027 13:00:00 GMT",
            "Mon Jan 25 14:00:00 CET 2027",
            "1800882000",
        ] {
            assert_eq!(
                Time::parse(text, &zone).unwrap().to_string(),
                "2027-01-25T13:00:00Z",
                "{text}"
            );
        }
    }

    #[test]
    fn numbers_and_words_are_not_dates() {
        for text in
            ["", "2.31", "-1.5e3", "1.234.567", "R12", "may", "10.1.2.3", "1-2", "25:00", "12 A"]
        {
            assert_eq!(Stamp::parse(text), None, "{text}");
        }
        assert!(
            Time::parse("01/02/2027 10:00", &TimeZone::UTC).unwrap_err().contains("either way")
        );
    }
}
