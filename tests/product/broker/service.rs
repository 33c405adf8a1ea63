//! The notify protocol of systemd.

use std::os::unix::net::UnixDatagram;

use crate::rig::{daemon::Daemon, mqtt::free_port};

#[test]
fn it_is_ready_without_a_broker_feeds_the_watchdog_and_announces_reload_and_stop() {
    let mut daemon = Daemon::new(free_port(), "", "");
    let socket = UnixDatagram::bind(daemon.folder.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    // The watchdog is only for the process that WATCHDOG_PID names.
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        "WATCHDOG_PID=$$ exec \"$0\" run --config offkilter.toml",
        env!("CARGO_BIN_EXE_offkilter"),
    ]);
    command
        .current_dir(daemon.folder.path(""))
        .env("NOTIFY_SOCKET", daemon.folder.path("notify"))
        .env("WATCHDOG_USEC", "1000000");
    daemon.spawn_as(command);
    let expect = |line: &str| {
        let mut buffer = [0; 256];
        while !socket
            .recv(&mut buffer)
            .map(|length| {
                String::from_utf8_lossy(&buffer[..length]).lines().any(|said| said == line)
            })
            .unwrap()
        {}
    };
    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(expect);
    daemon.signal("HUP");
    ["RELOADING=1", "READY=1"].into_iter().for_each(expect);
    daemon.terminate();
    expect("STOPPING=1");
}
