//! An embedded broker on a free loopback port, for the demo and for tests.

use std::{io, net::SocketAddr};

use mqtt5::broker::{
    BrokerConfig, MqttBroker,
    config::{StorageBackend, StorageConfig},
};

/// It runs until the process ends, and keeps nothing on disk.
pub fn start() -> io::Result<SocketAddr> {
    let (sender, started) = std::sync::mpsc::channel();
    let serve = async move {
        let storage = StorageConfig { backend: StorageBackend::Memory, ..StorageConfig::default() };
        let config = BrokerConfig::default()
            .with_bind_address(([127, 0, 0, 1], 0))
            .with_storage(storage)
            .with_sys_topics_enabled(false);
        let mut broker = MqttBroker::with_config(config).await.ok()?;
        sender.send(broker.local_addr()?).ok()?;
        broker.run().await.ok()
    };
    std::thread::Builder::new().name("broker".into()).spawn(|| super::mqtt::block_on(serve))?;
    started.recv().map_err(|_| io::Error::other("it cannot listen on the loopback address"))
}
