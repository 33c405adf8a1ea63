// The types of the data that the pages are given.

type Values = (number | null)[];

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

interface Levels {
  actual: Values;
  expected: Values;
  band: Values;
}

interface Shape extends Levels {
  title: string;
  names: string[];
}

interface Trend {
  times: number[];
  /** Health, T², SPE, and three moving averages. */
  statistics: Values[];
  channels: (Levels & { name: string })[];
  /** Of every channel that can be asked for. */
  names: string[];
}

interface Contributor {
  channel: string;
  share: number;
  value: number | null;
  expected: number | null;
  growth_per_hour?: number;
}

interface AlarmEvent {
  id: string;
  occurrence: string;
  time: string;
  device: string;
  alarm: "condition" | "data";
  active: boolean;
  severity: "warning" | "alarm";
  state: string;
  change: string;
  since: string;
  message: string;
  contributors: Contributor[];
  cause?: string;
  diagnosis?: string;
  shelved_until?: string;
  model_version?: number;
  by?: string;
  reason?: string;
}

interface Episode {
  kind: "condition" | "data";
  start: string;
  alarm: string | null;
  end: string | null;
  stages: AlarmEvent[];
}

interface Story {
  episodes: Episode[];
  models: AlarmEvent[];
}

interface TrackData {
  story: Story;
  trend: Trend | null;
  shapes: Record<string, Shape[]>;
  faults: [string, string][];
  period: number;
}

type DeviceState =
  | "alarm"
  | "warning"
  | "no_data"
  | "bad_data"
  | "waiting"
  | "learning"
  | "maintenance"
  | "normal"
  | "settling"
  | "stopped";

interface DeviceStatus {
  name: string;
  standing: DeviceState;
  heard: boolean;
  learning?: number;
  health: number | null;
  time: string | null;
  mode: string | null;
  alarms: AlarmEvent[];
}

interface Snapshot {
  now: string;
  config: string;
  instance: string;
  connected: boolean;
  system: AlarmEvent[];
  devices: DeviceStatus[];
}

interface Detail extends DeviceStatus {
  contributors: Contributor[];
}
