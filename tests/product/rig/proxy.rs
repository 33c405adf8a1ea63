//! A relay between daemon and broker that can be cut, and that notes what the broker confirmed.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

#[derive(Default)]
pub struct State {
    pub refuses: bool,
    /// Hangs up on MQTT 5, as an old broker does.
    pub only_old_mqtt: bool,
    /// Takes publishes with this in their topic, and passes them on to nobody.
    pub swallows: Option<&'static str>,
    pub refuses_subscriptions: bool,
    /// Reads nothing more from a connection that has published.
    pub stalls: bool,
    /// What each published byte takes.
    pub byte_time: Duration,
    /// Says in its CONNACK that no keep-alive is wanted.
    pub drops_keep_alive: bool,
    /// The most filters in one SUBSCRIBE so far.
    pub most_filters: usize,
    pub swallowed: usize,
    pub attempts: usize,
    /// Topic and payload of each message that got its PUBACK, in that order.
    pub confirmed: Vec<(String, Vec<u8>)>,
    streams: Vec<TcpStream>,
}

pub struct Proxy {
    pub port: u16,
    pub state: Arc<Mutex<State>>,
}

fn read_length(from: &mut impl Read, raw: &mut Vec<u8>) -> io::Result<usize> {
    let mut length = 0;
    for shift in [0, 7, 14, 21] {
        let mut byte = [0];
        from.read_exact(&mut byte)?;
        raw.push(byte[0]);
        length |= usize::from(byte[0] & 127) << shift;
        if byte[0] < 128 {
            break;
        }
    }
    Ok(length)
}

/// Passes on the packets that `look`, given the first byte and the body, approves.
fn relay(
    from: TcpStream,
    mut to: TcpStream,
    mut look: impl FnMut(u8, &mut [u8]) -> io::Result<bool>,
) {
    let mut from = BufReader::new(from);
    let mut one = || -> io::Result<()> {
        let mut raw = vec![0];
        from.read_exact(&mut raw)?;
        let length = read_length(&mut from, &mut raw)?;
        let head = raw.len();
        raw.resize(head + length, 0);
        from.read_exact(&mut raw[head..])?;
        if look(raw[0], &mut raw[head..])? { to.write_all(&raw) } else { Ok(()) }
    };
    while one().is_ok() {}
    let _ = (to.shutdown(Shutdown::Both), from.get_ref().shutdown(Shutdown::Both));
}

fn serve(client: TcpStream, broker: u16, state: &Arc<Mutex<State>>) -> io::Result<()> {
    let broker = TcpStream::connect(("127.0.0.1", broker))?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    state.lock().unwrap().streams.push(client.try_clone()?);
    let unconfirmed = Arc::new(Mutex::new(HashMap::new()));
    let (up, down) = ((state.clone(), unconfirmed.clone()), (state.clone(), unconfirmed));
    let (from, to, mut five) = (client.try_clone()?, broker.try_clone()?, false);
    thread::spawn(move || {
        relay(from, to, |kind, body| {
            if kind & 0xF0 == 0x30 {
                let byte_time = up.0.lock().unwrap().byte_time;
                thread::sleep(byte_time * body.len() as u32);
                while up.0.lock().unwrap().stalls {
                    thread::sleep(Duration::from_millis(50));
                }
            }
            let mut state = up.0.lock().unwrap();
            if kind == 0x82 {
                state.most_filters =
                    state.most_filters.max(body.windows(6).filter(|it| it == b"plant/").count());
            }
            five |= kind == 0x10 && body[6] == 5;
            if five && state.only_old_mqtt {
                return Err(io::ErrorKind::Unsupported.into());
            }
            if kind & 0xF6 != 0x32 {
                return Ok(true);
            }
            let (topic, rest) =
                body[2..].split_at(usize::from(u16::from_be_bytes([body[0], body[1]])));
            let (topic, mut payload) = (String::from_utf8_lossy(topic).into_owned(), &rest[2..]);
            let properties = if five { read_length(&mut payload, &mut Vec::new())? } else { 0 };
            let swallowed = state.swallows.is_some_and(|part| topic.contains(part));
            state.swallowed += usize::from(swallowed);
            up.1.lock()
                .unwrap()
                .insert([rest[0], rest[1]], (topic, payload[properties..].to_vec()));
            Ok(!swallowed)
        });
    });
    thread::spawn(move || {
        relay(broker, client, |kind, body| {
            if kind == 0x20 && down.0.lock().unwrap().drops_keep_alive {
                let at = body.iter().rposition(|byte| *byte == 0x13).unwrap();
                body[at + 1..at + 3].fill(0);
            }
            if kind == 0x90 && down.0.lock().unwrap().refuses_subscriptions {
                *body.last_mut().unwrap() = 0x80;
            }
            let message =
                (kind == 0x40).then(|| down.1.lock().unwrap().remove(&body[..2])).flatten();
            down.0.lock().unwrap().confirmed.extend(message);
            Ok(true)
        });
    });
    Ok(())
}

impl Proxy {
    pub fn to(broker: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                state.lock().unwrap().attempts += 1;
                if !state.lock().unwrap().refuses {
                    let _ = serve(client, broker, &state);
                }
            }
        });
        proxy
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn cut(&self) {
        self.state().streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}
