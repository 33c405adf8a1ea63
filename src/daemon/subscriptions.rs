//! Keeps the incoming connection subscribed to what is wanted, and to nothing else.

use std::{collections::VecDeque, path::PathBuf};

use super::mqtt::{Client, FILTERS_A_REQUEST};
use crate::config::Setup;

/// What an answer from the broker is for.
enum Asked {
    Filters(Vec<String>),
    /// Only the retained messages, which may be refused.
    Retained,
    /// That the retained commands have come.
    Commands,
}

#[derive(PartialEq)]
pub enum Answer {
    /// Every filter has its answer.
    Listening,
    Commands,
    Other,
}

pub struct Subscriptions {
    client: Option<Client>,
    pub filters: Vec<String>,
    pub refused: Vec<String>,
    asked: VecDeque<Asked>,
    /// The broker keeps a session's filters across a restart, so they are noted there.
    file: PathBuf,
    alarms: String,
    /// Whether to fetch the retained alarms at the next connection.
    pub recovers: bool,
}

impl Subscriptions {
    pub fn new(setup: &Setup) -> Self {
        let file = setup.state_dir.join("subscriptions");
        let noted = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            client: None,
            filters: noted.unwrap_or_default(),
            refused: Vec::new(),
            asked: VecDeque::new(),
            file,
            alarms: format!("{}/alarms/+/+", setup.prefix),
            recovers: false,
        }
    }

    pub fn set_client(&mut self, client: Option<Client>) {
        (self.client, self.asked, self.refused) = (client, VecDeque::new(), Vec::new());
        if let Some(client) = self.client.as_ref().filter(|_| std::mem::take(&mut self.recovers)) {
            let asked = client.subscribe(std::slice::from_ref(&self.alarms))
                && client.unsubscribe(&self.alarms);
            self.asked.extend(asked.then_some(Asked::Retained));
        }
    }

    /// Adds before it removes, so that nothing is missed.
    pub fn update(&mut self, wanted: Vec<String>, is_new_connection: bool) {
        let Some(client) = &self.client else { return };
        let refused = std::mem::take(&mut self.refused);
        let is_new =
            |it: &&String| is_new_connection || !self.filters.contains(it) || refused.contains(it);
        for filters in
            wanted.iter().filter(is_new).cloned().collect::<Vec<_>>().chunks(FILTERS_A_REQUEST)
        {
            match client.subscribe(filters) {
                true => self.asked.push_back(Asked::Filters(filters.into())),
                false => self.refused.extend_from_slice(filters),
            }
        }
        self.filters
            .iter()
            .filter(|it| !wanted.contains(it))
            .for_each(|it| _ = client.unsubscribe(it));
        if std::mem::replace(&mut self.filters, wanted) != self.filters {
            // A full disk is reported by the store; a dropped filter then merely lingers.
            let _ = std::fs::write(&self.file, serde_json::json!(self.filters).to_string());
        }
    }

    /// Subscribing again brings what is retained, and doing so twice shows when that has come.
    pub fn fetch_commands(&mut self, filter: String) -> bool {
        let (Some(client), filters) = (&self.client, [filter]) else { return false };
        [Asked::Retained, Asked::Commands].into_iter().all(|asked| {
            let is_asked = client.subscribe(&filters);
            self.asked.extend(is_asked.then_some(asked));
            is_asked
        })
    }

    pub fn take_answer(&mut self, granted: Vec<bool>) -> Answer {
        match self.asked.pop_front() {
            Some(Asked::Filters(filters)) => {
                let answers = filters.into_iter().zip(granted);
                self.refused.extend(answers.filter(|(_, granted)| !granted).map(|(it, _)| it));
                let has_more = self.asked.iter().any(|asked| matches!(asked, Asked::Filters(_)));
                if has_more { Answer::Other } else { Answer::Listening }
            }
            Some(Asked::Commands) => Answer::Commands,
            Some(Asked::Retained) | None => Answer::Other,
        }
    }
}
