// The types of what the pages' scripts share, and of the data that they are given.

/// <reference types="uplot" />
declare var kit: Kit;

type Values = (number | null)[];

interface TimeChart {
  data: uPlot.AlignedData;
  labels: string[];
  height: number;
  limits: () => number[];
  logarithmic?: boolean;
  range?: [number, number];
  shaded?: [number, number, "warning" | "alarm"][];
  shifted?: boolean;
  onZoom?: (plot: uPlot, scale: string) => void;
}

interface Kit {
  INK: string;
  GREY: string;
  element: (tag: string, className: string, ...children: (string | Node)[]) => HTMLElement;
  find: (selector: string, within?: ParentNode) => HTMLElement;
  figure: (value: number | null | undefined) => string;
  overlay: (paint: (plot: uPlot) => void) => (plot: uPlot) => void;
  plot: (
    box: HTMLElement,
    height: number,
    options: Omit<uPlot.Options, "width" | "height">,
    data: uPlot.AlignedData,
  ) => uPlot;
  timeChart: (box: HTMLElement, chart: TimeChart) => uPlot;
}

interface TrainingData {
  kept: number;
  eigenvalues: number[];
  total: number;
  chance: number[];
  scatter: [number, number][];
  times: number[];
  t2: Values;
  spe: Values;
}

interface Spectrum {
  bands: string[];
  actual: Values;
  healthy: Values;
}

interface TrackData {
  times: number[];
  series: [Values, Values, Values, Values, Values, Values];
  episodes: { start: number; alarm: number | null; end: number; spectrum: Spectrum | null }[];
}

type Standing = "alarm" | "warning" | "no_data" | "bad_data" | "waiting" | "learning" | "maintenance" | "normal" | "settling" | "stopped";

interface Contributor {
  channel: string;
  share: number;
  value: number | null;
  expected: number | null;
}

interface AlarmEvent {
  device: string;
  alarm: "condition" | "data";
  active: boolean;
  severity: "warning" | "alarm";
  state: string;
  since: string;
  message: string;
  shelved_until?: string;
  by?: string;
  reason?: string;
}

interface DeviceStatus {
  name: string;
  standing: Standing;
  learning?: number;
  health: number | null;
  time: string | null;
  mode: string | null;
  alarms: AlarmEvent[];
}

interface Snapshot {
  instance: string;
  connected: boolean;
  system: AlarmEvent[];
  devices: DeviceStatus[];
}

interface Detail extends DeviceStatus {
  recent: { time: number; health: number; t2: number; spe: number }[];
  limits: [number, number] | null;
  contributors: Contributor[];
}
