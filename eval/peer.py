"""T² and SPE over MQTT in tuned Python: peer.py PORT CHANNELS COMPONENTS."""

import operator
import sys

import numpy as np
import orjson
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

port, width, kept = map(int, sys.argv[1:])
pick = operator.itemgetter(*(f"sensor_{index:03}" for index in range(width)))
loadings = np.linalg.qr(np.random.default_rng(0).standard_normal((3 * width, kept)))[0].T.copy()
mean, inverse_spread, inverse_variance = np.zeros(3 * width), np.ones(3 * width), np.ones(kept)
z = np.empty(3 * width)
windows: dict[str, np.typing.NDArray[np.float64]] = {}


def score(client: Client, _: object, message: MQTTMessage) -> None:
    topic = message.topic
    if (window := windows.get(topic)) is None:
        window = windows[topic] = np.zeros(3 * width)
    window[width:] = window[:-width]
    window[:width] = pick(orjson.loads(message.payload))
    np.multiply(np.subtract(window, mean, z), inverse_spread, z)
    t = loadings.dot(z)
    if (t * t).dot(inverse_variance) > 1e9 or z.dot(z) - t.dot(t) > 1e9:
        client.publish("alarms", topic, 1)


client = Client(CallbackAPIVersion.VERSION2)
client.on_message = score
client.connect("127.0.0.1", port)
client.subscribe("plant/+")
client.loop_forever()
