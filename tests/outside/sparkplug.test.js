// Sparkplug B in and out, against Eclipse Tahu's client and codec.
import assert from "node:assert/strict";
import { test } from "node:test";
import mqtt from "mqtt";
import sparkplug from "sparkplug-client";
import payloads from "sparkplug-payload";
import { BINARY, pump, site, waitFor } from "./rig.js";

const CHANNELS = ["Vib/X", "Vib/Y", "Amps", "Flow"];
const codec = payloads.get("spBv1.0");

test("a fault goes in, and its alarm comes out as tags that SCADA can acknowledge", async (t) => {
  const { write, run, start, broker } = site(t, CHANNELS);
  const url = await broker();
  const scada = await mqtt.connectAsync(url, { reconnectPeriod: 0 });
  t.after(() => scada.end(true));
  let heard = [];
  scada.on("message", (topic, bytes) => {
    const { seq, metrics } = codec.decodePayload(bytes);
    const values = Object.fromEntries(metrics.map(({ name, value }) => [name, value]));
    heard.push({ kind: topic.split("/")[2], device: topic.split("/")[4], seq, values });
  });
  await scada.subscribeAsync("spBv1.0/PlantA/+/watch/#");
  const hear = (kind, test = () => true) =>
    waitFor(kind, () => heard.find((message) => message.kind === kind && test(message.values)));
  const command = (topic, name) =>
    scada.publishAsync(
      topic,
      Buffer.from(
        codec.encodePayload({ timestamp: Date.now(), metrics: [{ name, type: "Boolean", value: true }] }),
      ),
    );

  // The edge node is born before offkilter starts, which must therefore ask for the births.
  const edge = sparkplug.newClient({
    serverUrl: url,
    groupId: "PlantA",
    edgeNode: "gw1",
    clientId: "gw1",
    username: "gw1",
    password: "",
    version: "spBv1.0",
    publishDeath: true,
  });
  edge.on("error", () => {});
  t.after(() => edge.client.end(true));
  const sample = pump(2);
  let [timestamp, births] = [Date.now() - 3_600_000, 0];
  const payload = (fault, named) => {
    timestamp += 1000;
    const metric = (value, index) => ({
      ...(named && { name: CHANNELS[index] }),
      alias: index + 1,
      type: "Double",
      value,
    });
    return { timestamp, metrics: sample(fault).map(metric) };
  };
  const beBorn = () => {
    edge.publishNodeBirth({
      timestamp,
      metrics: [{ name: "Node Control/Rebirth", type: "Boolean", value: false }],
    });
    edge.publishDeviceBirth("pump7", payload(0, true));
    births += 1;
  };
  edge
    .on("birth", beBorn)
    .on("ncmd", ({ metrics }) => metrics[0].name === "Node Control/Rebirth" && beBorn());
  await waitFor("first birth", () => births === 1);

  write(
    "offkilter.toml",
    `[mqtt]\nurl = "${url}"\nallow_commands = true\n[sparkplug]\nrequest_rebirth = true\ngroup = "PlantA"\nnode = "watch"\n` +
      `[[monitor]]\ntopic = "spBv1.0/PlantA/+/+/{device}"\nformat = "sparkplug"\nmodel = "pump.json"\n`,
  );
  const daemon = start(BINARY, "run", "--config", "offkilter.toml");
  const birth = await hear("NBIRTH");
  assert.deepEqual([Number(birth.seq), birth.values["Node Control/Rebirth"]], [0, false]);
  await waitFor("rebirth", () => births === 2 || edge.publishDeviceData("pump7", payload(0)));

  for (let row = 0; row < 300; row++) edge.publishDeviceData("pump7", payload(0));
  const deviceBirth = await hear("DBIRTH");
  assert.deepEqual([deviceBirth.device, deviceBirth.values["Condition/Active"]], ["pump7", false]);
  await hear("DDATA", (values) => values.Health > 50);
  for (let row = 0; row < 300; row++) edge.publishDeviceData("pump7", payload(row / 50));
  const { values: alarm } = await hear("DDATA", (values) => values["Condition/Severity"] === 2);
  assert.deepEqual([alarm["Condition/Channel"], alarm["Condition/Acknowledged"]], ["Vib/Y", false]);
  assert.match(alarm["Condition/Message"], /^Vib\/Y is /);
  assert.ok(
    heard.every(
      (message) =>
        message.kind === "NBIRTH" || Object.keys(message.values).every((name) => name in deviceBirth.values),
    ),
  );

  heard = [];
  await command("spBv1.0/PlantA/DCMD/watch/pump7", "Condition/Acknowledged");
  await hear("DDATA", (values) => values["Condition/Acknowledged"] && values["Condition/Active"]);
  assert.match(run("journal", "--config", "offkilter.toml"), /acknowledged by sparkplug/);

  await command("spBv1.0/PlantA/NCMD/watch", "Node Control/Rebirth");
  assert.equal(Number((await hear("NBIRTH")).values.bdSeq), Number(birth.values.bdSeq));
  await hear("DBIRTH", (values) => values["Condition/Severity"] === 2 && values["Condition/Acknowledged"]);

  edge.stop();
  await hear("DDATA", (values) => values["Data/Active"] && /dead/.test(values["Data/Message"]));
  daemon.kill("SIGKILL");
  const death = await hear("NDEATH");
  assert.deepEqual([Number(death.values.bdSeq), death.seq], [Number(birth.values.bdSeq), undefined]);
});
