//! One face for rumqttc's two clients, MQTT 5 and 3.1.1.

use bytes::Bytes;
use rumqttc::{
    self as v3, NetworkOptions, Outgoing, TlsConfiguration, Transport,
    v5::{self, mqttbytes::v5 as packets},
};

use crate::{config::Endpoint, limits};

/// Requests that may wait for the socket. Small, so that an alarm never queues behind many scores.
const QUEUED_REQUESTS: usize = 64;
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
    /// QoS 1, retained.
    Retained,
}

#[derive(Debug)]
pub enum Notice {
    Message {
        topic: Bytes,
        payload: Bytes,
        retained: bool,
    },
    /// For each filter of the oldest open request, whether it was granted.
    Subscribed(Vec<bool>),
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
    pub words: String,
    /// The broker answered in a way that may mean it does not speak this version.
    pub may_be_version: bool,
}

#[derive(Clone)]
pub enum Client {
    Three(v3::AsyncClient),
    Five(v5::AsyncClient),
}

pub enum Poller {
    Three(Box<v3::EventLoop>),
    Five(Box<v5::EventLoop>),
}

/// A client that has not connected yet. The first poll does that.
pub fn client(endpoint: &Endpoint, id: &str, will: Option<Will>, five: bool) -> (Client, Poller) {
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    let transport = endpoint
        .tls
        .clone()
        .map_or(Transport::Tcp, |tls| Transport::Tls(TlsConfiguration::Rustls(tls)));
    if five {
        let mut options = v5::MqttOptions::new(id, &endpoint.host, endpoint.port);
        options.set_receive_maximum(Some(RECEIVE_MAXIMUM));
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
                v5::mqttbytes::QoS::AtLeastOnce,
                will.retain,
                None,
            ));
        }
        let (client, poller) = v5::AsyncClient::new(options, QUEUED_REQUESTS);
        return (Client::Five(client), Poller::Five(Box::new(poller)));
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
    (Client::Three(client), Poller::Three(Box::new(poller)))
}

/// None of these waits, as waiting in the task that polls would deadlock. Each says if it was queued.
impl Client {
    pub fn publish(&self, topic: String, payload: Vec<u8>, delivery: Delivery) -> bool {
        let (once, retain) = (delivery == Delivery::Once, delivery == Delivery::Retained);
        match self {
            Self::Three(client) => client
                .try_publish(
                    topic,
                    if once { v3::QoS::AtMostOnce } else { v3::QoS::AtLeastOnce },
                    retain,
                    payload,
                )
                .is_ok(),
            Self::Five(client) => {
                let qos = if once {
                    v5::mqttbytes::QoS::AtMostOnce
                } else {
                    v5::mqttbytes::QoS::AtLeastOnce
                };
                client.try_publish(topic, qos, retain, payload).is_ok()
            }
        }
    }

    pub fn subscribe(&self, filters: &[String]) -> bool {
        match self {
            Self::Three(client) => {
                client
                    .try_subscribe_many(filters.iter().map(|filter| {
                        v3::SubscribeFilter::new(filter.clone(), v3::QoS::AtLeastOnce)
                    }))
                    .is_ok()
            }
            Self::Five(client) => {
                client
                    .try_subscribe_many(filters.iter().map(|filter| {
                        packets::Filter::new(filter, v5::mqttbytes::QoS::AtLeastOnce)
                    }))
                    .is_ok()
            }
        }
    }

    pub fn unsubscribe(&self, filter: &str) -> bool {
        match self {
            Self::Three(client) => client.try_unsubscribe(filter).is_ok(),
            Self::Five(client) => client.try_unsubscribe(filter).is_ok(),
        }
    }

    pub fn disconnect(&self) -> bool {
        match self {
            Self::Three(client) => client.try_disconnect().is_ok(),
            Self::Five(client) => client.try_disconnect().is_ok(),
        }
    }
}

impl Poller {
    pub async fn next(&mut self) -> Result<Notice, Failure> {
        match self {
            // Taking a buffered event directly saves building `poll`'s large future for it.
            Self::Three(poller) => match poller.state.events.pop_front() {
                Some(event) => Ok(from_three(event)),
                None => poller.poll().await.map(from_three).map_err(|error| failure(&error, false)),
            },
            Self::Five(poller) => match poller.state.events.pop_front() {
                Some(event) => Ok(from_five(event)),
                None => poller.poll().await.map(from_five).map_err(|error| {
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
                }),
            },
        }
    }
}

fn failure(error: &dyn std::fmt::Display, may_be_version: bool) -> Failure {
    let raw = error.to_string();
    let plain = [
        (
            "NotAuthorized",
            "the broker refused the login; check `username`, `password_file` and its access rules",
        ),
        (
            "BadUserNamePassword",
            "the broker refused the login; check `username` and `password_file`",
        ),
        (
            "UnknownIssuer",
            "the broker's certificate is not signed by a trusted authority; check `ca_file`",
        ),
        (
            "BadSignature",
            "the broker's certificate is not signed by a trusted authority; check `ca_file`",
        ),
        ("not valid for name", "the broker's certificate is for another host name than the URL's"),
        (
            "CertificateRequired",
            "the broker wants a client certificate; set `cert_file` and `key_file`",
        ),
        ("SessionTakenOver", super::EVICTED),
    ];
    let words =
        plain.iter().find(|(sign, _)| raw.contains(sign)).map(|(_, words)| words.to_string());
    Failure {
        may_be_version: may_be_version && words.is_none(),
        words: words.unwrap_or_else(|| raw.replace("Mqtt state: ", "").replace("I/O: ", "")),
    }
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
        },
        v3::Event::Incoming(v3::Packet::SubAck(answer)) => Notice::Subscribed(
            answer
                .return_codes
                .iter()
                .map(|code| *code != v3::SubscribeReasonCode::Failure)
                .collect(),
        ),
        v3::Event::Incoming(v3::Packet::PubAck(answer)) => Notice::Acknowledged(answer.pkid, None),
        v3::Event::Incoming(_) => Notice::Other,
        v3::Event::Outgoing(outgoing) => from_outgoing(&outgoing),
    }
}

fn from_five(event: v5::Event) -> Notice {
    use packets::{Packet, PubAckReason, SubscribeReasonCode};
    match event {
        v5::Event::Incoming(Packet::Publish(message)) => Notice::Message {
            topic: message.topic,
            payload: message.payload,
            retained: message.retain,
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
        v5::Event::Incoming(_) => Notice::Other,
        v5::Event::Outgoing(outgoing) => from_outgoing(&outgoing),
    }
}
