//! Styles and scripts, built into the binary.

macro_rules! script {
    ($page:literal) => {
        concat!(
            "/*\n",
            include_str!("vendor/uPlot.LICENSE"),
            "\n*/\n",
            include_str!("vendor/uPlot.iife.min.js"),
            include_str!("assets/charts.js"),
            include_str!($page)
        )
    };
}

pub const STYLE: &str =
    concat!(include_str!("vendor/uPlot.min.css"), include_str!("assets/style.css"));
pub const LIVE_PAGE: &str = include_str!("assets/live.html");
pub const LIVE_SCRIPT: &str = script!("assets/live.js");
pub const TRAINING_SCRIPT: &str = script!("assets/training.js");
pub const BACKTEST_SCRIPT: &str = script!("assets/backtest.js");
