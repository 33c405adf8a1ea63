use std::path::Path;

use anyhow::Result;

use crate::{config, daemon::Daemon};

pub fn run(path: &Path) -> Result<()> {
    Ok(Daemon::prepare(config::load(path)?, path)?.run()?)
}
