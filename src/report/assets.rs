//! Styles and scripts, built into the binary.

macro_rules! script {
    ($($part:literal),+) => {
        concat!(
            "/*\n",
            include_str!("vendor/uPlot.LICENSE"),
            "\n*/\n",
            include_str!("vendor/uPlot.iife.min.js"),
            include_str!("assets/words.js"),
            include_str!("assets/charts.js"),
            $(include_str!(concat!("assets/", $part, ".js"))),+
        )
    };
}

pub const STYLE: &str = concat!(
    include_str!("vendor/uPlot.min.css"),
    include_str!("assets/style.css"),
    include_str!("assets/live.css")
);
pub const LIVE_PAGE: &str = include_str!("assets/live.html");
pub const LIVE_SCRIPT: &str = script!("episodes", "machine", "fleet", "live");
pub const TRAINING_SCRIPT: &str = script!("training");
pub const BACKTEST_SCRIPT: &str = script!("episodes", "machine", "backtest");
