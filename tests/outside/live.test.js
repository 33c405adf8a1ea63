// The live page.
import assert from "node:assert/strict";
import { test } from "node:test";
import mqtt from "mqtt";
import { CHANNELS, drawn, fitsWidth, HOSTILE, open, readChart, shownTime, shownWindow } from "./browser.js";
import { BINARY, freePort, pump, START, site, waitFor } from "./rig.js";

/** A daemon behind a broker of its own, and a way to send it samples. */
async function gateway(t, level = 0) {
  const place = site(t, CHANNELS, level);
  const [url, port] = [await place.broker(), await freePort()];
  place.write(
    "offkilter.toml",
    `[mqtt]\nurl = "${url}"\n[http]\nlisten = "127.0.0.1:${port}"\n[[monitor]]\ntopic = "plant"\nmodel = "pump.json"\nstale_after = "1h"\nmapping = { device = "id" }\n`,
  );
  const origin = `http://127.0.0.1:${port}/`;
  const isUp = () =>
    fetch(`${origin}healthz`).then(
      (response) => response.ok,
      () => false,
    );
  const start = async () => {
    const daemon = place.start(BINARY, "run", "--config", "offkilter.toml");
    await waitFor("health", isUp);
    return daemon;
  };
  const [daemon, plant, sample] = [
    await start(),
    await mqtt.connectAsync(url, { reconnectPeriod: 0 }),
    pump(3, level),
  ];
  t.after(() => plant.end(true));
  const send = async (id, row, fault) => {
    const values = sample(fault);
    const named = Object.fromEntries(values.map((value, index) => [CHANNELS[index], value]));
    await plant.publishAsync("plant", JSON.stringify({ id, time: START + row, ...named }));
    return values;
  };
  const restart = async () => {
    await new Promise((done) => daemon.on("exit", done).kill("SIGTERM"));
    await start();
  };
  return { ...place, origin, send, restart };
}

test("the page shows the demo's alarm without a reload, and says when it is stale", async (t) => {
  const demo = site(t, CHANNELS).start(BINARY, "demo");
  let said = "";
  demo.stdout.on("data", (text) => {
    said += text;
  });
  const [url, origin] = await waitFor("the page's address", () => said.match(/(http:\/\/[^/]+\/)\S*/));
  const { page, faults } = await open(t, url, origin);
  await page.evaluate(() => Object.assign(window, { neverReloaded: true }));
  await page.locator(".device", { hasText: "press-2" }).filter({ hasNotText: "Alarm" }).waitFor();
  await page.locator(".device:first-child", { hasText: "press-2" }).filter({ hasText: "Alarm" }).waitFor();
  assert.match(await page.innerText(".device:last-child"), /Normal\s+press-1/);
  assert.match(await page.innerText("#channels"), /wave at \d+°/);
  await page.locator(".shapes h3", { hasText: "wave: stroke" }).waitFor();
  await waitFor("charts", async () => (await drawn(page)).filter(Boolean).length >= 6);
  assert.deepEqual([await page.evaluate(() => window.neverReloaded), faults], [true, []]);
  demo.kill("SIGTERM");
  await page.getByText("Out of date").waitFor();
  assert.equal(await page.getByText("Broker connected").isVisible(), false);
});

test("a thousand devices are listed worst first, on a phone, and names stay text", async (t) => {
  const { origin, send } = await gateway(t);
  for (let row = 0; row < 4; row++)
    for (let device = 0; device < 999; device++) await send(`pump-${device}`, row, 0);
  for (let row = 0; row < 60; row++) await send(`z${HOSTILE}`, row, row < 30 ? 0 : 5);

  const { page, faults } = await open(t, origin, origin, 375);
  await page.locator(".device:first-child", { hasText: "Alarm" }).waitFor();
  const names = await page.locator(".device > b").allTextContents();
  assert.deepEqual(
    names.slice(1),
    Array.from({ length: 999 }, (_, index) => `pump-${index}`),
  );

  const top = (selector) => page.$eval(selector, (it) => it.getBoundingClientRect().top);
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  await page.locator(".device").nth(500).focus();
  for (let row = 4; row < 30; row++) await send("pump-900", row, 5);
  await page.getByRole("button", { name: "Alarm 2" }).waitFor();
  assert.match(await focused(), /pump-499/);
  assert.equal(await top("header"), 0);
  const place = await page.evaluate(() => scrollY);
  await page.keyboard.press("Enter");
  await waitFor("the name", async () => /^pump-499/.test(await focused()));
  assert.ok((await top("#name")) > 0 && (await top("#name")) < 250);
  await page.evaluate(() => history.back());
  await waitFor("the place", async () => Math.abs((await page.evaluate(() => scrollY)) - place) < 60);

  await page.fill("#search", "PUMP-99");
  assert.equal(await page.locator(".device").count(), 10);
  await page.fill("#search", "onerror");
  await page.locator(".device", { hasText: `z${HOSTILE}` }).click();
  await page.locator("#channels td", { hasText: HOSTILE }).waitFor();
  assert.ok((await page.innerText("#name")).startsWith(`z${HOSTILE}`));
  assert.deepEqual([await page.locator("img").count(), await fitsWidth(page), faults], [0, true, []]);
});

for (const width of [1280, 375])
  test(`a machine's past agrees with its data and events, and survives a restart, ${width} wide`, async (t) => {
    const { origin, send, restart, run, shell, stopBroker } = await gateway(t, 1_400_000);
    const [name, sent] = ["pump's 7", new Map()];
    for (let row = 0; row < 2400; row++)
      if (row < 600 || row >= 1200) sent.set(START + row, await send(name, row, row < 2000 ? 0 : 5));
    const { page, faults } = await open(t, `${origin}#device=${encodeURIComponent(name)}`, origin, width);
    await page.locator(".episodes .alarm table").first().waitFor();

    const [event] = run("journal", "--json", "--config", "offkilter.toml")
      .split("\n", 1)
      .map((line) => JSON.parse(line));
    const [channel, , actual, expected] = await page.locator(".episodes td").allTextContents();
    assert.equal(channel, HOSTILE);
    assert.ok(
      Math.abs(actual - expected - (event.contributors[0].value - event.contributors[0].expected)) < 0.15,
    );
    assert.match(await page.innerText(".episodes summary b"), / UTC$/);
    assert.equal(shownTime(await page.innerText(".episodes summary b")), Date.parse(event.time) / 1000);

    shell(`${await page.locator("#alarms code").first().innerText()} --reason 'bearing ordered'`);
    await page.locator(".episodes li", { hasText: /acknowledged.*bearing ordered/ }).waitFor();

    await restart();
    await page.reload();
    await page.locator(".channels .u-over").waitFor();
    const [time, value, normal] = await readChart(page, ".channels", "End");
    assert.ok(
      Math.abs(value - sent.get(shownTime(time))[1]) < 1 && value - normal > 3,
      `${value} and ${normal}`,
    );
    const inGap = await readChart(page, ".channels", "Home", "Shift+ArrowRight", "Shift+ArrowRight");
    assert.deepEqual([inGap[1], Math.round((shownTime(inGap[0]) - START) / 300)], ["–", 3]);

    const whole = await shownWindow(page);
    const area = await page.locator(".channels .u-over").boundingBox();
    await page.mouse.move(area.x + area.width * 0.7, area.y + 20);
    await page.mouse.down();
    await page.mouse.move(area.x + area.width * 0.9, area.y + 20, { steps: 3 });
    await page.mouse.up();
    const zoomed = await waitFor("a zoom", () => shownWindow(page).then((now) => now[0] > whole[0] && now));
    for (let row = 2400; row < 2500; row++) await send(name, row, 5);
    await page.getByText("data good").waitFor();
    await page.waitForResponse(/api\/trend/);
    assert.deepEqual([await shownWindow(page), await fitsWidth(page)], [zoomed, true]);

    stopBroker();
    await page.getByText("no data is coming").waitFor();
    assert.match(await page.innerText("#facts"), /\d+ days ago/);
    assert.equal(await page.innerText("#channels"), "");
    assert.deepEqual(
      faults.filter((it) => !/Failed to load|CONNECTION/.test(it)),
      [],
    );
  });
