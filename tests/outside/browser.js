// What the browser tests share. BROWSER=firefox runs them in Firefox, and not in Chromium.
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { chromium, firefox } from "playwright-core";

export const HOSTILE = "</script><img src=x onerror=alert(1)>";
export const CHANNELS = ["vib_x", HOSTILE, "amps", "flow"];
const isFirefox = process.env.BROWSER === "firefox";
const which = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: which("firefox-esr") })
  : chromium.launch({
      executablePath: which("chromium"),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
      ],
    }));
after(() => browser.close());

/** Opens a page. `faults` gathers console errors, dialogs, and requests that leave `within`. */
export async function open(t, url, within, width = 1280) {
  const page = await browser.newPage({ viewport: { width, height: 900 } });
  t.after(() => page.close());
  page.setDefaultTimeout(60_000);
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
export const drawn = (page) =>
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

export const fitsWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

/** A chart's legend after some keys, such as [time, actual, expected]. */
export async function readChart(page, chart, ...keys) {
  await page.locator(`${chart} .u-over`).first().focus();
  for (const key of keys) await page.keyboard.press(key);
  return page.locator(`${chart} .u-legend`).first().locator(".u-value").allTextContents();
}

/** Epoch seconds of a time as the pages show it, in UTC. */
export const shownTime = (text) => Date.parse(`${text.slice(0, 19).replace(" ", "T")}Z`) / 1000;

/** The two ends of the charts' view. */
export const shownWindow = async (page) => (await page.innerText(".window")).split(" to ").map(shownTime);
