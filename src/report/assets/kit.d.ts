// The types of what the pages' scripts share.

/// <reference types="uplot" />
declare var words: Words;
declare var charts: Charts;
declare var episodeList: EpisodeList;
declare var machineView: MachineView;
declare var fleet: Fleet;

interface Words {
  zone: string | undefined;
  element: (tag: string, className: string, ...children: (string | Node)[]) => HTMLElement;
  button: (onclick: () => void, ...children: (string | Node)[]) => HTMLElement;
  find: (selector: string, within?: ParentNode) => HTMLElement;
  fill: (target: HTMLElement, source: unknown, build: () => (Node | string)[]) => void;
  figure: (value: number | null | undefined, digits?: number) => string;
  seconds: (time: string) => number;
  clock: (time: string | number) => string;
  length: (seconds: number) => string;
  growth: (part: Contributor) => string;
  blame: (contributors: Contributor[]) => HTMLElement;
  signature: (event: AlarmEvent) => string;
}

type Shade = [number, number, "warning" | "alarm" | "data" | "fault"];

interface TimeChart {
  labels: string[];
  height: number;
  data?: uPlot.AlignedData;
  limits?: number[];
  isComparison?: boolean;
  logarithmic?: boolean;
  range?: [number, number];
  shaded?: () => Shade[];
  onZoom?: (from: number, to: number) => void;
}

interface Charts {
  colour: (name: string) => () => string;
  overlay: (paint: (plot: uPlot) => void) => (plot: uPlot) => void;
  plot: (
    box: HTMLElement,
    height: number,
    options: Omit<uPlot.Options, "width" | "height">,
    data: uPlot.AlignedData,
  ) => uPlot;
  compared: (levels: Levels) => Values[];
  timeChart: (box: HTMLElement, chart: TimeChart) => uPlot;
  shapeChart: (box: HTMLElement, shape: Shape) => uPlot;
}

/** In epoch seconds, or the seconds up to the newest sample. */
type View = { from: number; to: number } | { span: number };

/** Where a machine's charts come from. */
interface Source {
  faults?: [string, string][];
  period: () => number;
  span: (standing: Episode | undefined) => number;
  end: (last: number | undefined) => number;
  trend: (view: View, channels: string[]) => Promise<Trend>;
  shapes: (call: AlarmEvent) => Promise<Shape[]>;
}

type EpisodeList = (story: Story, show: (episode: Episode) => void, opened: string[]) => HTMLElement[];
type MachineView = (box: HTMLElement, source: Source) => { tell: (story: Story) => Promise<void> };

interface Fleet {
  ago: (time: string) => string;
  badge: (device: DeviceStatus) => HTMLElement;
  card: (event: AlarmEvent, title: string) => HTMLElement;
  chosen: () => string | null;
  show: (snapshot?: Snapshot) => void;
  rowOf: (name: string) => HTMLElement | undefined;
}
