//! What operators, and the daemon's other threads, ask of the engine.

use serde_json::json;
use tracing::{error, info};

use super::Core;
use crate::{
    alarm::{Action, Command, Signature},
    daemon::messages::{Asker, Dispatch, Query, Request, Response},
    engine::{Loss, ModelChange, Output},
    limits,
    names::escape,
};

impl Core {
    pub fn on_request(&mut self, request: Request) {
        match request {
            Request::Query(query, to) => self.on_query(query, Asker::Local(to)),
            Request::Detail(device, to) => _ = to.send(self.engine.view().detail(&device)),
            Request::Unwritten(device, to) => _ = to.send(self.outlet.archivist.unwritten(&device)),
            Request::Metrics(to) => _ = to.send(self.metrics()),
            Request::Remote(device, command) => self.on_remote_command(&device, Ok(command)),
            Request::Remodelled(device, outcome, asker) => {
                self.on_remodelled(&device, *outcome, asker)
            }
            Request::Reloaded(config) => {
                match config.map_err(|error| error.0).and_then(|config| self.reload(config)) {
                    Ok(()) => info!("reloaded the configuration and the models"),
                    Err(why) => {
                        self.reloads_refused += 1;
                        error!("the reload is refused, and nothing has changed:\n{why}");
                    }
                }
            }
            Request::Stop => {
                let now = self.now();
                self.engine.finish(now, &mut self.outlet);
                self.save(now);
                self.outlet.archivist.stop();
                self.outlet.pending.push(Dispatch::Stop);
            }
        }
    }

    pub(super) fn on_remote_command(&mut self, device: &str, command: Result<Command, String>) {
        let is_allowed = self.command_topic.as_ref().map(drop);
        let is_allowed = is_allowed
            .ok_or("commands over MQTT are off; set `allow_commands = true` under [mqtt]".into());
        match is_allowed.and(command) {
            Ok(mut command) => {
                command.by.get_or_insert_with(|| "mqtt".into());
                self.on_query(Query::Command { device: device.into(), command }, Asker::Broker);
            }
            Err(why) => self.answer(device, Asker::Broker, Err(why)),
        }
    }

    fn on_query(&mut self, query: Query, asker: Asker) {
        let now = self.now();
        let (device, outcome) = match (query, asker) {
            (Query::Status, Asker::Local(to)) => {
                return drop(to.send(Response::Status(Box::new(self.engine.view().snapshot()))));
            }
            (Query::Flush, Asker::Local(to)) => {
                return self.outlet.archivist.then(|| _ = to.send(Response::Done(None)));
            }
            (Query::Status | Query::Flush, _) => return,
            (Query::Command { device, command }, asker) if command.command == Action::Accept => {
                return self.accept(&device, Some(&command.occurrence), command.signature(), asker);
            }
            (Query::Accept { device, occurrence, signature }, asker) => {
                return self.accept(&device, occurrence.as_deref(), signature, asker);
            }
            (Query::Rollback { device, to, signature }, asker) => match self.free_file(&device) {
                Ok(file) => {
                    let archivist = &mut self.outlet.archivist;
                    return self.workshop.roll_back(
                        (device, to, file),
                        signature,
                        asker,
                        archivist,
                    );
                }
                Err(why) => (device, (asker, Err(why))),
            },
            (Query::Command { device, command }, asker) => {
                let outcome = self.engine.command(&device, &command, now, &mut self.outlet);
                (device, (asker, outcome.map(|event| Response::Done(event.map(Box::new)))))
            }
            (Query::Maintain { device, length, signature }, asker) => {
                let outcome =
                    self.engine.upkeep(now, &mut self.outlet).maintain(&device, length, &signature);
                (device, (asker, outcome.map(|()| Response::Done(None))))
            }
            (Query::Forget { device, by }, asker) => {
                let outcome = self.forget(&device, by.as_deref());
                (device, (asker, outcome.map(|()| Response::Done(None))))
            }
        };
        self.answer(&device, outcome.0, outcome.1);
    }

    fn forget(&mut self, device: &str, by: Option<&str>) -> Result<(), String> {
        let mut outcome = self.engine.forget(device, by, self.now(), &mut self.outlet);
        let has_alarm = self.engine.alarm_table().events().any(|event| event.device == device);
        if let Err(why) = &mut outcome
            && !has_alarm
            && (1..=limits::NAME_BYTES).contains(&device.len())
        {
            why.push_str("; any alarm that the broker retains under that name is removed");
            self.outlet.pending.push(Dispatch::Unretain(device.into()));
        }
        outcome
    }

    /// The fingerprint of a device's model file, if its model may be changed now.
    fn free_file(&mut self, device: &str) -> Result<Option<u64>, String> {
        self.workshop.check_free(device)?;
        self.engine.upkeep(self.now(), &mut self.outlet).file(device)
    }

    fn accept(
        &mut self,
        device: &str,
        occurrence: Option<&str>,
        signature: Signature,
        asker: Asker,
    ) {
        let case = self.free_file(device).and_then(|file| match self.outlet.archivist.is_on() {
            true => Ok((
                self.engine.upkeep(self.now(), &mut self.outlet).case(device, occurrence)?,
                file,
            )),
            false => Err("accepting needs the archive, whose budget is 0".into()),
        });
        match case {
            Ok(case) => self.workshop.accept(case, signature, asker, &mut self.outlet.archivist),
            Err(why) => self.answer(device, asker, Err(why)),
        }
    }

    fn on_remodelled(&mut self, device: &str, outcome: Result<ModelChange, String>, asker: Asker) {
        self.workshop.release(device);
        let outcome = outcome.map(|change| {
            let response = Response::Remodelled(change.version, change.message.clone());
            self.engine.upkeep(self.now(), &mut self.outlet).change_model(device, change);
            response
        });
        self.answer(device, asker, outcome);
    }

    fn answer(&mut self, device: &str, asker: Asker, outcome: Result<Response, String>) {
        match (asker, outcome) {
            (Asker::Local(to), outcome) => {
                self.outlet
                    .pending
                    .push(Dispatch::Answer(to, outcome.unwrap_or_else(Response::Refused)));
            }
            (Asker::Learning, Err(why)) => {
                self.engine.upkeep(self.now(), &mut self.outlet).note_unfit(device, &why)
            }
            (Asker::Broker, Err(why)) => {
                self.commands_refused += 1;
                self.outlet.lost(Loss::Unreadable, format_args!("a command for {device}: {why}"));
                if device.len() <= limits::NAME_BYTES {
                    let topic = format!("{}/refusals/{}", self.setup.prefix, escape(device));
                    let payload = json!({"device": device, "message": why}).to_string();
                    self.outlet.pending.push(Dispatch::Publish(topic, payload.into()));
                }
            }
            (Asker::Learning | Asker::Broker, Ok(_)) => {}
        }
    }
}
