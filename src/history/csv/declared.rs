//! What users can declare of a table, in place of each guess.

use crate::{decode::scalar::Decimal, time::spelling::DateOrder};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading tables")]
pub struct Declared {
    /// The line that has the columns' names, counted from 1; 0 if none has
    #[arg(long, value_name = "N")]
    pub header_line: Option<usize>,
    /// The column of times
    #[arg(long, value_name = "NAME")]
    pub time_column: Option<String>,
    /// What the numbers in it count
    #[arg(long, value_name = "UNIT")]
    pub time_unit: Option<TimeUnit>,
    /// The order of day and month
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// The column that names the device of each row
    #[arg(long, value_name = "NAME")]
    pub device_column: Option<String>,
    /// It is a long table, and this column names the channel of each row
    #[arg(long, value_name = "NAME")]
    pub tag_column: Option<String>,
    /// A long table's column of values, or several of which each row fills one
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub value_column: Vec<String>,
    /// It is a wide table: each column is a channel
    #[arg(long, conflicts_with_all = ["tag_column", "value_column"])]
    pub wide: bool,
    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Decimal>,
    /// Convert a channel's cells, such as 900 W and 1.2 kW, to this unit; may be repeated
    #[arg(long = "unit", value_name = "CHANNEL=UNIT", value_parser = unit)]
    pub units: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TimeUnit {
    Ms,
    S,
    Min,
    H,
    /// A spreadsheet's day numbers
    Days,
}

fn unit(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=')
        .map(|(channel, unit)| (channel.into(), unit.into()))
        .ok_or("give CHANNEL=UNIT")
}

impl Declared {
    pub fn unit_of(&self, channel: &str) -> Option<&str> {
        self.units
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(channel))
            .map(|(_, unit)| unit.as_str())
    }
}
