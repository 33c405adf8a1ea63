//! One face for rumqttc's two clients, MQTT 5 and 3.1.1.

use std::time::Duration;

use bytes::Bytes;
use rumqttc::{
    self as v3, NetworkOptions, Outgoing, TlsConfiguration, Transport,
    v5::{self, mqttbytes::v5 as packets},
};

use crate::{config::Endpoint, limits};

/// Requests that may wait for the socket.
const QUEUED_REQUESTS: usize = 256;
/// Some brokers take no more in one SUBSCRIBE.
pub const FILTERS_A_REQUEST: usize = 8;
/// How long the broker holds samples for a daemon that is away.
const SESSION_SECONDS: u32 = 3600;
/// rumqttc sets memory aside for each.
const IN_FLIGHT: u16 = 64;
/// QoS 1 messages that the broker may send ahead. Mosquitto's own default is 20.
const RECEIVE_MAXIMUM: u16 = 1024;
/// Room for the topic and properties beside the largest payload.
const PACKET_BYTES: usize = limits::PAYLOAD_BYTES + (128 << 10);
/// MQTT 3.1.1 cannot announce a limit, and refusing a retained message would loop for ever.
const PROTOCOL_PACKET_BYTES: usize = 268_435_460;

#[derive(Clone, Debug)]
pub struct Will {
    pub topic: String,
    pub payload: Vec<u8>,
    pub retain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// QoS 0.
    Once,
    /// QoS 1.
    Confirmed,
    /// QoS 1, retained, and perhaps only for so many seconds.
    Retained(Option<u32>),
}

pub struct Session {
    pub id: String,
    /// Whether the broker holds its messages while it is away. Only MQTT 5 can bound that time.
    pub is_kept: bool,
}

impl Session {
    pub fn clean(id: String) -> Self {
        Self { id, is_kept: false }
    }
}

/// What a broker can do, as far as it says. A publish asks for no more than that.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    /// It speaks MQTT 5, and so says when it refuses a message.
    pub says_why: bool,
    pub retains: bool,
    /// It has QoS 1.
    pub confirms: bool,
    pub packet_bytes: usize,
}

impl Abilities {
    pub const ALL: Self =
        Self { says_why: true, retains: true, confirms: true, packet_bytes: usize::MAX };
}

#[derive(Debug)]
pub enum Notice {
    Message {
        topic: Bytes,
        payload: Bytes,
        retained: bool,
        /// It came at QoS 1.
        is_confirmed: bool,
    },
    /// For each filter of the oldest open request, whether it was granted.
    Subscribed(Vec<bool>),
    Unsubscribed,
    Connected(Abilities),
    /// The oldest queued publish has left, with this packet id; 0 for QoS 0.
    Sent(u16),
    /// With the broker's reason, if it refused the message.
    Acknowledged(u16, Option<String>),
    /// Our DISCONNECT has left.
    Left,
    Other,
}

#[derive(Debug)]
pub struct Failure {
    /// The library's words.
    pub raw: String,
    /// The broker answered in a way that may mean it does not speak this version.
    pub may_be_version: bool,
}

#[derive(Clone)]
pub struct Client {
    sender: Sender,
    pub abilities: Abilities,
}

#[derive(Clone)]
enum Sender {
    Three(v3::AsyncClient),
    Five(v5::AsyncClient),
}

pub enum Poller {
    Three(Box<v3::EventLoop>),
    Five(Box<v5::EventLoop>),
}

/// A client that has not connected yet. The first poll does that.
pub fn client(
    endpoint: &Endpoint,
    session: &Session,
    will: Option<Will>,
    abilities: Abilities,
) -> (Client, Poller) {
    let id = &session.id;
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    let transport = endpoint
        .tls
        .clone()
        .map_or(Transport::Tcp, |tls| Transport::Tls(TlsConfiguration::Rustls(tls)));
    if abilities.says_why {
        let mut options = v5::MqttOptions::new(id, &endpoint.host, endpoint.port);
        options.set_receive_maximum(Some(RECEIVE_MAXIMUM));
        options.set_clean_start(!session.is_kept);
        options.set_session_expiry_interval(session.is_kept.then_some(SESSION_SECONDS));
        options
            .set_transport(transport)
            .set_keep_alive(endpoint.keep_alive)
            .set_network_options(network);
        options
            .set_max_packet_size(Some(PACKET_BYTES as u32))
            .set_outgoing_inflight_upper_limit(IN_FLIGHT);
        if let Some((user, password)) = &endpoint.login {
            options.set_credentials(user, password);
        }
        if let Some(will) = will {
            options.set_last_will(packets::LastWill::new(
                will.topic,
                will.payload,
                quality(abilities.confirms),
                will.retain && abilities.retains,
                None,
            ));
        }
        let (client, poller) = v5::AsyncClient::new(options, QUEUED_REQUESTS);
        return (
            Client { sender: Sender::Five(client), abilities },
            Poller::Five(Box::new(poller)),
        );
    }
    let mut options = v3::MqttOptions::new(id, &endpoint.host, endpoint.port);
    options.set_transport(transport).set_keep_alive(endpoint.keep_alive).set_inflight(IN_FLIGHT);
    options.set_max_packet_size(PROTOCOL_PACKET_BYTES, PROTOCOL_PACKET_BYTES);
    if let Some((user, password)) = &endpoint.login {
        options.set_credentials(user, password);
    }
    if let Some(will) = will {
        options.set_last_will(v3::LastWill::new(
            will.topic,
            will.payload,
            v3::QoS::AtLeastOnce,
            will.retain,
        ));
    }
    let (client, mut poller) = v3::AsyncClient::new(options, QUEUED_REQUESTS);
    poller.set_network_options(network);
    (Client { sender: Sender::Three(client), abilities }, Poller::Three(Box::new(poller)))
}

fn quality(is_confirmed: bool) -> v5::mqttbytes::QoS {
    if is_confirmed { v5::mqttbytes::QoS::AtLeastOnce } else { v5::mqttbytes::QoS::AtMostOnce }
}

/// None of these waits, as waiting in the task that polls would deadlock. Each says if it was queued.
impl Client {
    pub fn publish(&self, topic: String, payload: Vec<u8>, delivery: Delivery) -> bool {
        let is_confirmed = delivery != Delivery::Once && self.abilities.confirms;
        let retain = matches!(delivery, Delivery::Retained(_)) && self.abilities.retains;
        match &self.sender {
            Sender::Three(client) => {
                let qos = if is_confirmed { v3::QoS::AtLeastOnce } else { v3::QoS::AtMostOnce };
                client.try_publish(topic, qos, retain, payload).is_ok()
            }
            Sender::Five(client) => {
                let message_expiry_interval =
                    if let Delivery::Retained(it) = delivery { it } else { None };
                let properties =
                    packets::PublishProperties { message_expiry_interval, ..Default::default() };
                client
                    .try_publish_with_properties(
                        topic,
                        quality(is_confirmed),
                        retain,
                        payload,
                        properties,
                    )
                    .is_ok()
            }
        }
    }

    /// For at most [`FILTERS_A_REQUEST`].
    pub fn subscribe(&self, filters: &[String]) -> bool {
        match &self.sender {
            Sender::Three(client) => {
                let filter =
                    |it: &String| v3::SubscribeFilter::new(it.clone(), v3::QoS::AtLeastOnce);
                client.try_subscribe_many(filters.iter().map(filter)).is_ok()
            }
            Sender::Five(client) => {
                let filter = |it| packets::Filter::new(it, quality(true));
                client.try_subscribe_many(filters.iter().map(filter)).is_ok()
            }
        }
    }

    pub fn unsubscribe(&self, filter: &str) -> bool {
        match &self.sender {
            Sender::Three(client) => client.try_unsubscribe(filter).is_ok(),
            Sender::Five(client) => client.try_unsubscribe(filter).is_ok(),
        }
    }

    pub fn disconnect(&self) -> bool {
        match &self.sender {
            Sender::Three(client) => client.try_disconnect().is_ok(),
            Sender::Five(client) => client.try_disconnect().is_ok(),
        }
    }
}

impl Poller {
    /// The library would take a broker's "no keep-alive" for a ping at every instant.
    pub fn keep_alive(&mut self, wanted: Duration) -> Duration {
        let Self::Five(poller) = self else { return wanted };
        if poller.options.keep_alive().is_zero() {
            poller.options.set_keep_alive(wanted);
        }
        poller.options.keep_alive()
    }

    pub async fn next(&mut self) -> Result<Notice, Failure> {
        match self {
            // Taking a buffered event directly saves building `poll`'s large future for it.
            Self::Three(poller) => match poller.state.events.pop_front() {
                Some(event) => Ok(from_three(event)),
                None => poller.poll().await.map(from_three).map_err(|error| failure(&error, false)),
            },
            Self::Five(poller) => match poller.state.events.front_mut().map(from_five) {
                Some(notice) => {
                    poller.state.events.drain(..1);
                    Ok(notice)
                }
                None => {
                    poller.poll().await.map(|mut event| from_five(&mut event)).map_err(|error| {
                        use packets::ConnectReturnCode::{
                            RefusedProtocolVersion, UnsupportedProtocolVersion,
                        };
                        use v5::ConnectionError::{ConnectionRefused, MqttState};
                        failure(
                            &error,
                            matches!(
                                error,
                                MqttState(_)
                                    | ConnectionRefused(
                                        RefusedProtocolVersion | UnsupportedProtocolVersion
                                    )
                            ),
                        )
                    })
                }
            },
        }
    }
}

fn failure(error: &dyn std::fmt::Display, may_be_version: bool) -> Failure {
    Failure { raw: error.to_string(), may_be_version }
}

fn from_outgoing(outgoing: &Outgoing) -> Notice {
    match outgoing {
        Outgoing::Publish(packet) => Notice::Sent(*packet),
        Outgoing::Disconnect => Notice::Left,
        _ => Notice::Other,
    }
}

fn from_three(event: v3::Event) -> Notice {
    match event {
        v3::Event::Incoming(v3::Packet::Publish(message)) => Notice::Message {
            topic: message.topic.into(),
            payload: message.payload,
            retained: message.retain,
            is_confirmed: message.qos != v3::QoS::AtMostOnce,
        },
        v3::Event::Incoming(v3::Packet::SubAck(answer)) => Notice::Subscribed(
            answer
                .return_codes
                .iter()
                .map(|code| *code != v3::SubscribeReasonCode::Failure)
                .collect(),
        ),
        v3::Event::Incoming(v3::Packet::PubAck(answer)) => Notice::Acknowledged(answer.pkid, None),
        v3::Event::Incoming(v3::Packet::UnsubAck(_)) => Notice::Unsubscribed,
        v3::Event::Incoming(_) => Notice::Other,
        v3::Event::Outgoing(outgoing) => from_outgoing(&outgoing),
    }
}

/// These events are large, so they are read where they lie.
fn from_five(event: &mut v5::Event) -> Notice {
    use packets::{Packet, PubAckReason, SubscribeReasonCode};
    match event {
        v5::Event::Incoming(Packet::Publish(message)) => Notice::Message {
            topic: std::mem::take(&mut message.topic),
            payload: std::mem::take(&mut message.payload),
            retained: message.retain,
            is_confirmed: message.qos != quality(false),
        },
        v5::Event::Incoming(Packet::SubAck(answer)) => Notice::Subscribed(
            answer
                .return_codes
                .iter()
                .map(|code| matches!(code, SubscribeReasonCode::Success(_)))
                .collect(),
        ),
        v5::Event::Incoming(Packet::PubAck(answer)) => {
            let accepted = matches!(
                answer.reason,
                PubAckReason::Success | PubAckReason::NoMatchingSubscribers
            );
            Notice::Acknowledged(answer.pkid, (!accepted).then(|| format!("{:?}", answer.reason)))
        }
        v5::Event::Incoming(Packet::UnsubAck(_)) => Notice::Unsubscribed,
        v5::Event::Incoming(Packet::ConnAck(packets::ConnAck { properties: Some(it), .. })) => {
            Notice::Connected(Abilities {
                says_why: true,
                retains: it.retain_available != Some(0),
                confirms: it.max_qos != Some(0),
                packet_bytes: it.max_packet_size.map_or(usize::MAX, |bytes| bytes as usize),
            })
        }
        v5::Event::Incoming(_) => Notice::Other,
        v5::Event::Outgoing(outgoing) => from_outgoing(outgoing),
    }
}
