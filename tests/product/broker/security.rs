//! TLS, passwords and access rules, with the Mosquitto configuration that is shipped.

use crate::rig::{
    Folder, Machine, assert_has,
    daemon::Daemon,
    mqtt::{Broker, Client, free_port},
    virtual_time::PUMPS,
};

const PASSWORD: &str = "correct-horse";

struct Site {
    files: Folder,
    tls_port: u16,
    /// Its port is a plain one, for the test's own clients.
    broker: Broker,
}

impl Site {
    fn new(edit: impl Fn(&str) -> String) -> Self {
        let (files, tls_port, port) = (Folder::new(), free_port(), free_port());
        files.make_certificates();
        files.shell(&format!("touch passwords; for user in offkilter sensors scada; do mosquitto_passwd -b passwords $user {PASSWORD}; done"));
        files.write("acl", edit(include_str!("../../../deploy/mosquitto/acl")));
        let shipped = edit(include_str!("../../../deploy/mosquitto/mosquitto.conf"));
        let config = shipped
            .replace("/etc/mosquitto/certs/", "/etc/mosquitto/")
            .replace("/etc/mosquitto/", files.path("").to_str().unwrap());
        let config = config
            .replace("listener 8883", &format!("listener {tls_port} 127.0.0.1"))
            .replace("/var/lib/mosquitto/", files.path("").to_str().unwrap());
        Self {
            broker: Broker::configured(port, &format!("{config}\nlistener {port} 127.0.0.1\n")),
            files,
            tls_port,
        }
    }

    fn daemon(&self, host: &str, authority: &str, password: &str, extra: &str) -> Daemon {
        let folder = Folder::with_model();
        folder.write("password", format!("{password}\n"));
        let mqtt = format!(
            "url = 'mqtts://{host}:{}'\nusername = 'offkilter'\npassword_file = 'password'\nca_file = '@{authority}.pem'\n{extra}",
            self.tls_port
        );
        let mut daemon = Daemon::in_folder(
            folder,
            &mqtt.replace('@', self.files.path("").to_str().unwrap()),
            &format!("{PUMPS}stale_after = '1s'"),
        );
        daemon.spawn_as(daemon.folder.command("run --verbose"));
        daemon
    }

    fn client(&self, user: &str) -> Client {
        Client::new(self.broker.port, "offkilter/#", Some((user, PASSWORD)))
    }

    fn break_down(&self) {
        let (scada, sensors, mut pump) =
            (self.client("scada"), self.client("sensors"), Machine::new(2));
        scada.expect("status/gw", |status| status["version"].is_string());
        sensors.run("p", &mut pump, 50, 0.0);
        sensors.run("p", &mut pump, 30, 5.0);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn alarms_flow_over_tls_with_a_password_and_a_client_certificate() {
    for version in ["5", "3.1.1"] {
        let site = Site::new(|text| text.replace("#require_certificate", "require_certificate"));
        site.daemon("localhost", "ca", PASSWORD, "").expect_log("wants a client certificate");
        let daemon = site.daemon(
            "localhost",
            "ca",
            PASSWORD,
            &format!("cert_file = '@client.pem'\nkey_file = '@client.key'\nversion = '{version}'"),
        );
        site.break_down();
        site.client("scada").expect("alarms/p/condition", |event| event["active"] == true);
        let shown = [
            daemon.folder.read("log"),
            daemon.get("/api/status"),
            daemon.get("/metrics"),
            daemon.folder.ok("check"),
            daemon.folder.ok("status"),
        ];
        assert!(!shown.concat().contains(PASSWORD));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_wrong_authority_host_name_or_password_is_refused_in_words() {
    let site = Site::new(str::to_string);
    for (daemon, words) in [
        (site.daemon("localhost", "other", PASSWORD, ""), "not signed by a trusted authority"),
        (site.daemon("127.0.0.1", "ca", PASSWORD, ""), "for another host name"),
        (site.daemon("localhost", "ca", "wrong-horse", ""), "refused the login"),
    ] {
        let log = daemon.expect_log(words);
        assert!(!log.contains("horse") && daemon.metric("connections_total") == 0, "{log}");
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_certificate_by_mosquittos_recipe_is_explained_and_the_command_given_mends_it() {
    for (extensions, fault) in [("", "version 1"), ("-extfile v3", "no subjectAltName")] {
        let (files, port) = (Folder::with_model(), free_port());
        files.shell(&format!(
            "key='-newkey rsa:2048 -nodes'; echo basicConstraints=CA:FALSE > v3
             openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.crt
             for name in server client; do
               openssl req $key -subj /CN=localhost -keyout $name.key -out $name.csr
               openssl x509 -req -in $name.csr -CA ca.crt -CAkey ca.key -out $name.crt {extensions}
             done"
        ));
        let folder = files.path("").display().to_string();
        let tls = format!(
            "cafile {folder}ca.crt\ncertfile {folder}server.crt\nkeyfile {folder}server.key"
        );
        let mut broker = Broker::configured(
            port,
            &format!(
                "allow_anonymous true\nlistener {port} 127.0.0.1\n{tls}\nlistener {port} ::1\n{tls}"
            ),
        );
        let mut daemon = Daemon::in_folder(
            files,
            &format!("url = 'mqtts://[::1]:{port}'\nca_file = 'ca.crt'"),
            PUMPS,
        );
        let mend = |daemon: &Daemon, said: &str| {
            daemon
                .folder
                .shell(said.split_once("good one with: ").unwrap().1.lines().next().unwrap())
        };
        daemon.spawn();
        mend(&daemon, &daemon.expect_log(fault));
        broker.restart();
        daemon.expect_log("connected to mqtts://[::1]");
        if extensions.is_empty() {
            daemon.edit("ca_file", "cert_file = 'client.crt'\nkey_file = 'client.key'\nca_file");
            mend(&daemon, &daemon.folder.fails("check"));
            daemon.folder.ok("check");
        }
    }
}

#[test]
fn a_password_typed_as_its_file_is_not_shown() {
    let mqtt = format!("url = 'mqtt://127.0.0.1'\nusername = 'u'\npassword_file = '{PASSWORD}'");
    let said = Daemon::in_folder(Folder::with_model(), &mqtt, PUMPS).folder.fails("check");
    assert!(said.contains("`password_file` is the path") && !said.contains("horse"), "{said}");
}

#[test]
#[ignore = "needs Mosquitto"]
fn events_that_the_broker_refuses_stay_in_the_outbox() {
    let site = Site::new(|text| text.replace("topic readwrite offkilter/events/#", ""));
    let daemon = site.daemon("localhost", "ca", PASSWORD, "");
    site.break_down();
    daemon.expect_log("refuses our messages (NotAuthorized)");
    site.client("scada").expect("alarms/@gw.broker/data", |event| event["active"] == true);
    assert!(daemon.metric("outbox_messages") > 0 && daemon.metric("events_confirmed_total") == 0);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_topic_that_the_broker_silently_withholds_is_reported() {
    let site = Site::new(|text| text.replace("topic read plant/#", ""));
    let _daemon = site.daemon("localhost", "ca", PASSWORD, "version = '3.1.1'");
    site.break_down();
    let event =
        site.client("scada").expect("alarms/@gw.monitor-1/data", |event| event["active"] == true);
    assert_has(event["message"].as_str().unwrap(), "that the broker lets us read it");
}
