//! Copies of the engine's state, for whoever wants to look.

use serde::{Deserialize, Serialize};

use super::{Monitor, SYSTEM_MARK, blame, coverage, device::Device, fleet::Fleet, health};
use crate::{
    alarm::{AlarmTable, Contributor, Event, Kind, State},
    detect::Severity,
    names::natural_order,
    rows::operation::Phase,
    time::Time,
};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Alarm,
    Warning,
    NoData,
    BadData,
    Waiting,
    Learning,
    Maintenance,
    Normal,
    Settling,
    Stopped,
}

impl DeviceState {
    pub const ALL: [(Self, &str); 10] = [
        (Self::Alarm, "alarm"),
        (Self::Warning, "warning"),
        (Self::NoData, "no_data"),
        (Self::BadData, "bad_data"),
        (Self::Waiting, "waiting"),
        (Self::Learning, "learning"),
        (Self::Maintenance, "maintenance"),
        (Self::Normal, "normal"),
        (Self::Settling, "settling"),
        (Self::Stopped, "stopped"),
    ];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceStatus {
    pub name: String,
    pub standing: DeviceState,
    /// Whether its messages are coming.
    #[serde(default)]
    pub heard: bool,
    pub health: Option<f64>,
    /// Of its last sample.
    pub time: Option<Time>,
    pub mode: Option<String>,
    /// How far its learning has come, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learning: Option<f64>,
    /// Those that are active, unacknowledged or shelved.
    pub alarms: Vec<Event>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub instance: String,
    pub connected: bool,
    /// About the broker, the store, the load and whole monitors.
    pub system: Vec<Event>,
    pub devices: Vec<DeviceStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub status: DeviceStatus,
    /// At its last sample, unless that is old.
    pub contributors: Vec<Contributor>,
}

pub struct View<'a> {
    pub(super) instance: &'a str,
    pub(super) is_connected: bool,
    pub(super) fleet: &'a Fleet,
    pub(super) alarm_table: &'a AlarmTable,
    pub(super) monitors: &'a [Monitor],
}

impl View<'_> {
    pub fn snapshot(&self) -> Snapshot {
        let mut devices: Vec<DeviceStatus> =
            self.listed().map(|device| self.status(device)).collect();
        // Healthy devices go by name, so that a list of them holds still.
        devices.sort_by_cached_key(|status| {
            let lacks = |state| status.alarms.iter().all(|event| event.state != state);
            let is_calm = status.standing > DeviceState::BadData;
            let attention = (is_calm, is_calm && lacks(State::Returned), status.standing);
            (attention, lacks(State::Unacknowledged), natural_order(&status.name))
        });
        let system = self
            .alarm_table
            .events()
            .filter(|event| event.device.starts_with(SYSTEM_MARK) && event.state != State::Normal);
        Snapshot {
            instance: self.instance.into(),
            connected: self.is_connected,
            system: system.cloned().collect(),
            devices,
        }
    }

    /// How many devices have each standing, in the order of `DeviceState::ALL`.
    pub fn census(&self) -> [u64; DeviceState::ALL.len()] {
        let mut census = [0; DeviceState::ALL.len()];
        self.listed().for_each(|device| census[self.standing(device) as usize] += 1);
        census
    }

    pub fn detail(&self, name: &str) -> Option<Detail> {
        let device = &self.fleet.devices[self.fleet.find(name)?];
        let scorer = device.pipeline.as_ref().map(|pipeline| &pipeline.scorer);
        let tracking = scorer
            .filter(|it| it.score.is_some() && self.is_heard(device))
            .and_then(|scorer| scorer.tracking());
        Some(Detail {
            status: self.status(device),
            contributors: tracking
                .map(|(mode, tracker)| blame::contributors(mode, &tracker.explain(&mode.detector)))
                .unwrap_or_default(),
        })
    }

    fn listed(&self) -> impl Iterator<Item = &Device> {
        self.fleet
            .devices
            .iter()
            .filter(|device| device.coverage.state() != coverage::State::Unexpected)
    }

    fn is_heard(&self, device: &Device) -> bool {
        self.is_connected && device.coverage.is_heard()
    }

    fn standing(&self, device: &Device) -> DeviceState {
        let active = |kind| self.alarm_table.active(&device.name, kind).map(|event| event.severity);
        let scorer = device.pipeline.as_ref().map(|pipeline| &pipeline.scorer);
        match (active(Kind::Condition), scorer.map(|scorer| (scorer.phase, scorer.score))) {
            _ if self.alarm_table.is_in_maintenance(&device.name) => DeviceState::Maintenance,
            (Some(Severity::Alarm), _) => DeviceState::Alarm,
            (Some(Severity::Warning), _) => DeviceState::Warning,
            _ if !self.is_heard(device) => DeviceState::NoData,
            _ if active(Kind::Data).is_some() => DeviceState::BadData,
            _ if device.learning.is_some() => DeviceState::Learning,
            (None, Some((Phase::Stopped, _))) => DeviceState::Stopped,
            (None, Some((Phase::Settling, _))) => DeviceState::Settling,
            (None, Some((_, Some(_)))) => DeviceState::Normal,
            (None, _) => DeviceState::Waiting,
        }
    }

    fn status(&self, device: &Device) -> DeviceStatus {
        let scorer = device.pipeline.as_ref().map(|pipeline| &pipeline.scorer);
        let alarms =
            Kind::ALL.into_iter().filter_map(|kind| self.alarm_table.latest(&device.name, kind));
        let course = device.monitor.and_then(|monitor| self.monitors[monitor].course.as_ref());
        DeviceStatus {
            learning: device.learning.as_ref().zip(course).map(|(it, course)| it.share(course)),
            name: device.name.to_string(),
            standing: self.standing(device),
            heard: self.is_heard(device),
            health: scorer
                .and_then(|scorer| scorer.score)
                .filter(|_| self.is_heard(device))
                .map(|score| health(score.ratio).round()),
            time: scorer.and_then(|scorer| scorer.time),
            mode: scorer.and_then(|scorer| scorer.tracking()?.0.name.clone()),
            alarms: alarms.filter(|event| event.state != State::Normal).cloned().collect(),
        }
    }
}
