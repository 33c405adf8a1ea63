// The live page and the reports, in headless Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import mqtt from "mqtt";
import { chromium } from "playwright-core";
import { BINARY, freePort, pump, START, site, waitFor } from "./rig.js";

const HOSTILE = "</script><img src=x onerror=alert(1)>";
const CHANNELS = ["vib_x", HOSTILE, "amps", "flow"];
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

/** Opens a page. `faults` gathers console errors, dialogs, and requests that leave `within`. */
async function open(t, url, within, width = 1280) {
  const page = await browser.newPage({ viewport: { width, height: 900 } });
  t.after(() => page.close());
  page.setDefaultTimeout(90_000);
  const faults = [];
  page.on(
    "console",
    (message) =>
      ["error", "warning"].includes(message.type()) &&
      !/willReadFrequently/.test(message.text()) &&
      faults.push(message.text()),
  );
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push("a dialog") && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(within) || faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}

/** For each chart, whether its plotting area holds anything darker than the grid. */
const drawn = (page) =>
  page.$$eval(".chart", (charts) =>
    charts.map((chart) => {
      const [canvas, area] = [chart.querySelector("canvas"), chart.querySelector(".u-over")];
      const { data } = canvas
        .getContext("2d")
        .getImageData(area.offsetLeft + 2, area.offsetTop + 2, area.offsetWidth - 4, area.offsetHeight - 4);
      const rows = new Set();
      for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 100 && data[at] < 150) rows.add(Math.floor(at / 4 / (area.offsetWidth - 4)));
      // A limit line alone darkens a few rows.
      return rows.size > 8;
    }),
  );

const fitsWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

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
  assert.deepEqual(await drawn(page), [true, true]);
  assert.deepEqual([await page.evaluate(() => window.neverReloaded), faults], [true, []]);
  demo.kill("SIGTERM");
  await page.getByText("Out of date").waitFor();
});

test("a thousand devices are listed worst first, on a phone, and names stay text", async (t) => {
  const { write, start, broker } = site(t, CHANNELS);
  const [url, port] = [await broker(), await freePort()];
  write(
    "offkilter.toml",
    `[mqtt]\nurl = "${url}"\n[http]\nlisten = "127.0.0.1:${port}"\n[[monitor]]\ntopic = "plant"\nmodel = "pump.json"\nstale_after = "1h"\nmapping = { device = "id" }\n`,
  );
  start(BINARY, "run", "--config", "offkilter.toml");
  const origin = `http://127.0.0.1:${port}/`;
  await waitFor("health", () =>
    fetch(`${origin}healthz`).then(
      (response) => response.ok,
      () => false,
    ),
  );
  const plant = await mqtt.connectAsync(url, { reconnectPeriod: 0 });
  t.after(() => plant.end(true));
  const sample = pump(3);
  const send = (id, row, fault) =>
    plant.publishAsync(
      "plant",
      JSON.stringify({
        id,
        time: START + row,
        ...Object.fromEntries(sample(fault).map((value, index) => [CHANNELS[index], value])),
      }),
    );
  for (let row = 0; row < 4; row++)
    for (let device = 0; device < 999; device++) await send(`pump-${device}`, row, 0);
  for (let row = 0; row < 60; row++) await send(`z${HOSTILE}`, row, row < 30 ? 0 : 5);

  const { page, faults } = await open(t, origin, origin, 375);
  await page.locator(".device:first-child", { hasText: "Alarm" }).waitFor();
  assert.equal(await page.locator(".device").count(), 1000);
  await page.fill("#search", "PUMP-99");
  assert.equal(await page.locator(".device").count(), 10);
  await page.fill("#search", "alarm");
  await page.click(".device");
  await page.locator("#channels td", { hasText: HOSTILE }).waitFor();
  assert.ok((await page.innerText("#about")).startsWith(`z${HOSTILE}`));
  assert.deepEqual([await page.locator("img").count(), await fitsWidth(page), faults], [0, true, []]);
});

test("the reports draw their charts offline, and names stay text", async (t) => {
  const { folder, run, history } = site(t, CHANNELS);
  history("week.csv", 2, 100_000, (row) => (row > 70_000 && row < 70_100 ? 5 : 0));
  run("replay", "week.csv", "--model", "pump.json", "--report", "backtest.html");
  for (const [name, charts, width] of [
    ["model", 3, 1280],
    ["model", 3, 375],
    ["backtest", 4, 375],
    ["backtest", 4, 1280],
  ]) {
    const url = `file://${folder}/${name}.html`;
    const { page, faults } = await open(t, url, url, width);
    await waitFor(`charts in ${name}`, async () => (await drawn(page)).filter(Boolean).length === charts);
    assert.ok((await page.innerText("main")).includes(HOSTILE));
    assert.deepEqual([await page.locator("img").count(), await fitsWidth(page), faults], [0, true, []]);
    if (name === "backtest") {
      const picture = () => page.$eval('[data-chart="spe"] canvas', (canvas) => canvas.toDataURL());
      const whole = await picture();
      await page.getByText("Show on the timeline").first().click();
      await waitFor("a zoom", async () => (await picture()) !== whole);
    }
  }
});
