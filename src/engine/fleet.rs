//! The devices that are known, and the monitors and Sparkplug nodes that they are heard through.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    context::Context,
    coverage::{Coverage, State},
    device::Device,
    reception::Reception,
    rota::Rota,
};
use crate::time::Micros;

/// This many devices going quiet together have one cause, and get one event.
pub const GROUP: usize = 5;

/// A Sparkplug node that vouches for devices.
pub struct Node {
    pub name: String,
    pub heard: Micros,
    pub was_asked: bool,
}

#[derive(Default)]
pub struct Fleet {
    pub devices: Vec<Device>,
    index: HashMap<Arc<str>, usize>,
    rota: Rota,
    /// One for each monitor, and a last one for the devices that have none.
    pub receptions: Vec<Reception>,
    pub nodes: HashMap<u64, Node>,
}

impl Fleet {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    /// The same, for the device that speaks now.
    #[inline(always)]
    pub fn find_speaker(&mut self, name: &str) -> Option<usize> {
        self.rota.turn(name, &mut self.devices, || self.index.get(name).copied())
    }

    #[inline(always)]
    pub fn end_turn(&mut self, speaker: usize) {
        let pipeline = self.devices[speaker].pipeline.as_ref();
        let made_row = pipeline.is_some_and(|pipeline| pipeline.scorer.has_new_row);
        self.rota.end_turn(&mut self.devices, made_row);
    }

    pub fn reception_of(&self, device: &Device) -> usize {
        device.monitor.unwrap_or(self.receptions.len() - 1)
    }

    pub fn add(&mut self, name: &str, state: State, steady: Micros) -> usize {
        let name: Arc<str> = name.into();
        self.index.insert(name.clone(), self.devices.len());
        self.devices.push(Device {
            name,
            monitor: None,
            claimed: false,
            is_configured: false,
            stored: None,
            coverage: Coverage::new(state, steady),
            pipeline: None,
            learning: None,
        });
        self.devices.len() - 1
    }

    pub fn forget(&mut self, index: usize, by: Option<&str>, context: &mut Context<'_>) {
        let gone = self.devices.swap_remove(index);
        self.index.remove(&gone.name);
        if let Some(moved) = self.devices.get(index) {
            self.index.insert(moved.name.clone(), index);
        }
        context.forget(&gone.name, by);
    }

    /// The devices for which a reception's alarm speaks, ascending.
    pub fn group(&self, reception: usize) -> Vec<usize> {
        let is_member =
            |device: &Device| device.is_in_group() && self.reception_of(device) == reception;
        (0..self.devices.len()).filter(|&index| is_member(&self.devices[index])).collect()
    }

    /// Brings a reception's alarm up to date.
    pub fn tell(&mut self, reception: usize, is_news: bool, context: &mut Context<'_>) {
        let names = self.group(reception).into_iter().map(|it| self.devices[it].name.to_string());
        let names = names.collect();
        self.receptions[reception].tell(names, is_news, context);
    }

    /// Raises one alarm for each of `silent`, or one for all if, with `fading`, they are a group.
    /// They share a monitor.
    pub fn give_up(
        &mut self,
        silent: &[usize],
        fading: &[usize],
        what: &str,
        context: &mut Context<'_>,
    ) {
        // Their own alarms are on the shelf, and the group's is not.
        let is_served =
            |it: &usize| context.shared.alarm_table.is_in_maintenance(&self.devices[*it].name);
        let (served, silent): (Vec<usize>, Vec<usize>) =
            silent.iter().partition(|it| is_served(it));
        let fading: Vec<usize> = fading.iter().copied().filter(|it| !is_served(it)).collect();
        served.into_iter().for_each(|index| self.devices[index].give_up(false, context));
        let Some(&first) = silent.first() else { return };
        let in_group = silent.len() + fading.len() >= GROUP;
        for &index in silent.iter().chain(fading.iter().filter(|_| in_group)) {
            self.devices[index].give_up(in_group, context);
        }
        if in_group {
            let (reception, complaint) =
                (self.reception_of(&self.devices[first]), &self.devices[first].coverage.complaint);
            let why = complaint
                .as_ref()
                .map(|it| &it.message)
                .or(self.receptions[reception].complaint.as_ref());
            self.receptions[reception].outage =
                Some((what.into(), why.map(|why| format!(" ({why})")).unwrap_or_default()));
            self.tell(reception, true, context);
        }
    }

    /// After a restart or a reload, a standing alarm speaks for those that it has named, and for
    /// nobody else. With `are_unheard`, nothing is known yet of whether they have come back.
    pub fn resume_groups(&mut self, are_unheard: bool, context: &Context<'_>) {
        let mut was_away: Vec<bool> =
            self.devices.iter().map(|it| are_unheard || it.is_in_group()).collect();
        for device in &mut self.devices {
            device.coverage.leave_group(device.coverage.heard());
        }
        for reception in 0..self.receptions.len() {
            let mut others = Vec::new();
            for name in context.shared.alarm_table.named(&self.receptions[reception].name) {
                match self
                    .find(name)
                    .filter(|&it| self.reception_of(&self.devices[it]) == reception)
                {
                    Some(index) if std::mem::take(&mut was_away[index]) => {
                        self.devices[index].coverage.give_up(true)
                    }
                    Some(_) => {}
                    None => others.push(name),
                }
            }
            self.receptions[reception].resume(others, context);
        }
    }
}
