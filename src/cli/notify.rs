use std::path::Path;

use anyhow::{Result, ensure};

use super::say_line;
use crate::{
    alarm::{AlarmTable, Cause, Finding},
    config,
    daemon::{wall_time, webhooks},
};

pub fn run(path: &Path) -> Result<()> {
    let receivers = config::load_receivers(path)?;
    ensure!(!receivers.is_empty(), "{} has no [[notify]] section", path.display());
    let message = "this is a test of the webhook, and nothing is wrong".into();
    let mut alarm_table = AlarmTable::new(format!("test{:08x}", fastrand::u32(..)), Vec::new());
    let call =
        alarm_table.raise("@test", wall_time(), Finding::data(Cause::Notify, message, Vec::new()));
    let (calls, mut failures) = (Vec::from_iter(call.map(|record| &record.event)), 0);
    for receiver in &receivers {
        let sent = webhooks::send(receiver, receiver.message(&calls));
        failures += usize::from(sent.is_err());
        say_line(format!(
            "{} {}.",
            receiver.name,
            sent.err().unwrap_or("took the message".into())
        ))?;
    }
    ensure!(failures == 0, "{failures} of {} did not take the message", receivers.len());
    Ok(())
}
