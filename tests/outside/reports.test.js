// The reports of `train` and `replay`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CHANNELS, drawn, fitsWidth, HOSTILE, open, readChart, shownTime, shownWindow } from "./browser.js";
import { pump, START, site, waitFor } from "./rig.js";

const openFile = (t, folder, name, width) =>
  open(t, `file://${folder}/${name}`, `file://${folder}/${name}`, width);

test("the reports draw their charts offline, names stay text, and a lasting fault opens at its onset", async (t) => {
  const { folder, run, history } = site(t, CHANNELS);
  history("week.csv", 2, 100_000, (row) => (row >= 70_000 ? 5 : 0));
  run("replay", "week.csv", "--model", "pump.json", "--report", "backtest.html");
  for (const width of [1280, 375])
    for (const [name, charts] of [
      ["model.html", 3],
      ["backtest.html", 4],
    ]) {
      const { page, faults } = await openFile(t, folder, name, width);
      await waitFor(`charts in ${name}`, async () => (await drawn(page)).filter(Boolean).length >= charts);
      assert.ok((await page.innerText("main")).includes(HOSTILE));
      assert.deepEqual([await page.locator("img").count(), await fitsWidth(page), faults], [0, true, []]);
      if (name === "model.html") continue;
      await page.getByText("Show on the charts").click();
      const [from, to] = await waitFor("a zoom", () =>
        shownWindow(page).then((it) => it[0] > START + 69_000 && it),
      );
      assert.ok(from < START + 70_000 && to < START + 70_300);
      const [before, during] = [
        await readChart(page, ".channels", "Home"),
        await readChart(page, ".channels", "End"),
      ];
      assert.ok(
        Math.abs(before[1] - before[2]) < 1 && Math.abs(during[1] - during[2] - 5) < 1,
        `${before}; ${during}`,
      );
      assert.ok(Math.abs(shownTime(during[0]) - to) <= 2);
    }
});

test("the one machine in alarm leads sixty, and a comparison concludes", async (t) => {
  const { folder, run, write } = site(t, CHANNELS);
  const [sample, lines] = [pump(2), [["time", "device", ...CHANNELS, "label"].join()]];
  for (let row = 0; row < 600; row++)
    for (let device = 0; device < 60; device++) {
      const fault = device < 59 ? 0.45 : row >= 560 && row < 570 ? 8 : 0;
      lines.push([START + row, `pump-${device}`, ...sample(fault), Number(fault > 0)].join());
    }
  write("fleet.csv", lines.join("\n"));
  run("train", "healthy.csv", "--output", "blind.json", "--ignore", HOSTILE);
  const said = run(
    ..."replay fleet.csv --model pump.json --compare blind.json --labels label --report r.html".split(" "),
  );
  assert.match(said, /^pump.json is better: it detects 60 faults against 0/);
  const { page } = await openFile(t, folder, "r.html");
  assert.match(await page.innerText("#comparison"), /pump.json is better[\s\S]*and 40 more/);
  const rows = await page.locator(".track > summary, p.track").allTextContents();
  assert.match(rows[0], /1 alarm pump-59 /);
  assert.deepEqual([rows.length, await page.locator(".key.fault").count()], [60, 1]);
});

test("an unusual stretch can be pasted into train, and the report says what was left out", async (t) => {
  const { folder, run, history } = site(t, CHANNELS);
  history("dirty.csv", 2, 20_000, (row) => (row >= 9000 && row < 9100 ? 3 * Math.sin(row * row) : 0));
  const report = async (...options) => {
    run("train", "dirty.csv", "--output", "m.json", "--report", "m.html", ...options);
    return (await openFile(t, folder, "m.html")).page;
  };
  const option = await (await report()).locator("td code").first().innerText();
  assert.match(option, /^--exclude 2026-01-05T02:(29|30):\d\dZ\.\.2026-01-05T02:31:\d\dZ$/);
  const text = await (await report(...option.split(" "), "--ignore", "flow", "--textbook")).innerText("main");
  assert.match(text, /Excluded: 2026-01-05T02:[\s\S]*Ignored: flow[\s\S]*They were not looked for/);
});
