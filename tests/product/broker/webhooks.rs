//! Calls that go to a webhook.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering::SeqCst},
    },
};

use serde_json::Value;

use crate::rig::{
    FAULT, Folder, Machine, assert_has,
    daemon::plant,
    mqtt::{Process, free_port},
    wait_for,
};

/// Keeps the head and the body of each request that it takes.
#[derive(Clone)]
struct Receiver {
    url: String,
    status: Arc<AtomicU16>,
    taken: Arc<Mutex<Vec<(String, String)>>>,
}

impl Receiver {
    fn start(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/s3cret", listener.local_addr().unwrap());
        let receiver = Self { url, status: Arc::new(status.into()), taken: Arc::default() };
        let own = receiver.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let lines =
                    (&mut stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
                let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let (mut body, status) = (String::new(), own.status.load(SeqCst));
                let _ = (&mut stream)
                    .take(length.map_or(0, |it| it.parse().unwrap()))
                    .read_to_string(&mut body);
                own.taken.lock().unwrap().extend((status == 200).then_some((head, body)));
                let _ =
                    write!(stream.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n");
            }
        });
        receiver
    }

    fn section(&self, more: &str) -> String {
        format!("[[notify]]\nurl = '{}'\n{more}\n", self.url)
    }

    fn message(&self, number: usize) -> (String, String) {
        wait_for("a webhook's message", || self.taken.lock().unwrap().get(number).cloned())
    }

    fn json(&self, number: usize) -> Value {
        serde_json::from_str(&self.message(number).1).unwrap()
    }
}

#[test]
fn a_dead_receiver_is_reported_holds_up_nobody_and_gets_its_call_after_a_crash() {
    let (dead, well) = (Receiver::start(503), Receiver::start(200));
    let sections = dead.section("severity = 'alarm'") + &well.section("devices = ['p*', '@*']");
    let (_broker, mut daemon, operator) = plant("", &format!("stale_after = '1h'\n{sections}"));
    let first = operator.break_down("q", &mut Machine::new(3));
    let second = operator.break_down("p1", &mut Machine::new(2));
    assert_eq!(well.json(0)["device"], "p1");
    let report = operator.expect("events/@gw.notify", |event| event["active"] == true);
    assert_has(report["message"].as_str().unwrap(), "notify-1 answers 503");
    dead.status.store(200, SeqCst);
    daemon.start(&operator);
    assert_eq!([dead.json(0), dead.json(1)], [first, second]);
    daemon.expect_metric("webhook_calls", 0);
    assert!(!daemon.folder.read("log").contains("s3cret"));
}

#[test]
fn a_storm_is_one_summary_and_names_stay_text_in_each_template() {
    let receivers =
        ["json", "slack", "teams", "ntfy"].map(|template| (template, Receiver::start(503)));
    let sections = receivers
        .iter()
        .map(|(name, it)| it.section(&format!("template = '{name}'\nseverity = 'alarm'")));
    let (_broker, _daemon, operator) =
        plant("", &format!("stale_after = '1h'\n{}", sections.collect::<String>()));
    let odd = "<!channel> \"{event}\" *x*";
    (0..19).for_each(|it| operator.run(&format!("p{it}"), &mut Machine::new(it), 30, FAULT));
    operator.break_down(odd, &mut Machine::new(2));
    receivers.iter().for_each(|(_, it)| it.status.store(200, SeqCst));
    let [json, slack, teams, ntfy] = receivers.map(|(_, it)| it);
    assert_eq!(
        (&json.json(0)["summary"]["calls"], &json.json(0)["device"]),
        (&20.into(), &odd.into())
    );
    assert_has(
        slack.json(0)["text"].as_str().unwrap(),
        "20 calls about 20 devices:\nALARM on &lt;!channel&gt; \"{event}\"",
    );
    assert_has(
        teams.json(0)["attachments"][0]["content"]["body"][0]["inlines"][0]["text"]
            .as_str()
            .unwrap(),
        odd,
    );
    let (head, body) = ntfy.message(0);
    assert!(head.contains("priority: high") && body.contains(odd) && body.len() < 4096);
}

fn configure(folder: &Folder, section: &str) {
    folder.write(
        "offkilter.toml",
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1'\n[[notify]]\n{section}"),
    );
}

#[test]
fn a_test_message_takes_its_secrets_from_files_and_no_error_shows_them() {
    let (folder, receiver) = (Folder::new(), Receiver::start(200));
    folder.write("url", format!("{}\n", receiver.url));
    folder.write("token", "t0ken\n");
    configure(
        &folder,
        "url_file = 'url'\ntoken_file = 'token'\ntemplate = { body = '[\"{text}\"]' }",
    );
    assert_has(&folder.ok("notify"), "took the message");
    assert_has(&receiver.message(0).0, "authorization: bearer t0ken");
    assert_has(receiver.json(0)[0].as_str().unwrap(), "this is a test");
    for wrong in [
        "url = 'https://example.org/s3cret' x",
        "url_file = 'https://example.org/s3cret'",
        "ulr = 'http://s3cret'",
    ] {
        configure(&folder, wrong);
        assert!(!folder.fails("notify").contains("s3cret"));
    }
}

#[test]
fn a_receivers_certificate_is_verified() {
    let (folder, port) = (Folder::new(), free_port());
    folder.make_certificates();
    let words =
        format!("s_server -accept 127.0.0.1:{port} -cert server.pem -key server.key -quiet");
    let mut server = Command::new("openssl");
    server.args(words.split(' ')).current_dir(folder.path("")).stderr(Stdio::null());
    let mut server = Process(server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let send = |authority: &str| {
        configure(&folder, &format!("url = 'https://localhost:{port}'\nca_file = '{authority}'"));
        folder.command("notify").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let said = |child: std::process::Child| {
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
    };
    assert_has(
        &wait_for("the server", || {
            Some(said(send("other.pem"))).filter(|it| !it.contains("refused"))
        }),
        "certificate",
    );
    let trusting = send("ca.pem");
    let mut request = BufReader::new(server.0.stdout.take().unwrap());
    request.read_until(b'}', &mut Vec::new()).unwrap();
    server.0.stdin.as_mut().unwrap().write_all(b"HTTP/1.1 204 X\r\n\r\n").unwrap();
    assert_has(&said(trusting), "took the message");
}
