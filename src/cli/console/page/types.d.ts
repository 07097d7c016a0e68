// What the server sends. The Rust file that makes each part is named above it.

type Tone = "plain" | "bold" | "dim" | "good" | "busy" | "bad";
type Cell = [Tone, string];

// routes.rs
interface About {
  context: string;
  namespace: string | null;
  isReadOnly: boolean;
}

// feed.rs
interface Trouble {
  message: string;
  isOutage: boolean;
}

// list.rs
type Level = "down" | "stalled" | "atRisk" | "waiting" | "working" | "ready" | "hibernating";
interface Row {
  namespace: string;
  name: string;
  attention: { level: Level; reason: string; why: string; advice: string | null };
  nodes: string;
  image: string;
  rollout: { done: number; total: number } | null;
}

// cluster.rs
interface Cluster {
  summary: Row;
  facts: { label: string; value: Cell }[];
  rights: { readLogs: boolean };
  buttons: { verb: Verb; isCalledFor: boolean }[];
  blockers: Blocker[];
  losses: string[];
  notices: string[];
  map: ShardMap;
  rollout: Rollout;
  historyMark: string;
  backups: Table;
  events: Table;
}
interface Blocker {
  reason: Cell;
  message: string;
  advice: string | null;
  button: Verb | null;
  isForTerminal: boolean;
}

// map.rs
type ShardState = "available" | "arriving" | "leaving";
interface ShardMap {
  shards: number;
  branches: Branch[];
  moves: { from: string; to: string; count: number; shards: string }[];
  problem: string | null;
}
interface Branch {
  name: string;
  isGroup: boolean;
  zones: string[];
  health: Cell;
  hasTurn: boolean;
  pods: Pod[];
}
interface Pod {
  name: string;
  health: Cell;
  standing: Cell | null;
  image: string;
  restarts: number;
  machine: string | null;
  isLeader: boolean;
  disk: { percent: number; use: Cell } | null;
  shards: Record<ShardState, { ids: number[]; text: string }> | null;
}

// rollout.rs
type Verdict = "Passed" | "Failed" | "Inconclusive" | "Error";
interface Rollout {
  underWay: {
    isRestart: boolean;
    phase: Cell;
    failure: string;
    done: number;
    total: number;
    steps: ["✔" | "✘" | "▶" | "·", string][];
  } | null;
  plots: Plot[];
  arePlotsEarlier: boolean;
}
interface Plot {
  title: string;
  query: string | null;
  min: number | null;
  max: number | null;
  points: { time: number; result: Verdict; numbers: number[]; text: string }[];
}

// records.rs
interface Table {
  rows: Cell[][];
  total: number;
  problem: string | null;
}
interface Revision {
  tier: string;
  number: number;
  revision: string;
  image: string;
  time: string;
  outcome: Cell;
  isOfSpec: boolean;
  canReturn: boolean;
  changes: Cell[] | null;
}

// buttons.rs
type Verb = "update" | "promote" | "promote-all" | "retry" | "pause" | "abort" | "undo" | "restart" | "back-up";
interface Button {
  verb: Verb;
  to?: [string, number];
}
interface Preview {
  command: string;
  changes: Cell[];
  effect: string | null;
  steps: Cell[];
  isCutShort: boolean;
  totals: string | null;
  ends: { message: Cell; advice: string | null }[];
  notices: string[];
  warning: string | null;
  basis: unknown;
}

// The page's own.
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>;
type Child = Shape | string | number | false | null | undefined | Child[];
interface Shape {
  tag: string;
  attributes: Attributes;
  children: (Shape | string)[];
}
type Cards = Map<string, { look: string; shape: Shape }>;
interface View {
  /** The feed that it shows. */
  path(): string;
  /** There is no frame where the feed was refused. */
  show(frame: Record<string, unknown> | undefined): void;
  close(): void;
}
