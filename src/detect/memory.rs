//! What a tracker carries over a restart.

use serde::{Deserialize, Serialize};

use super::context::Excursion;
use crate::chart::board::State;
use crate::episode::Episode;
use crate::model::v1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory(pub(super) Version);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Version {
    Second { charts: State, episode: Option<Episode>, excursion: Excursion },
    First { averages: v1::Averages },
}
