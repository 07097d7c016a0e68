// Talking to `kubectl m3db console`.

const RETRY_MILLISECONDS = 2000;
// A feed speaks every five seconds. Its first listing may take longer.
const [LONGEST_SILENCE, LONGEST_LISTING] = [15_000, 60_000];
const GONE = "`kubectl m3db console` does not answer. If it has ended, start it again and open its new link.";

/**
 * With a body it is a POST.
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function ask(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`api/${path}`, body ? post : {}).catch(() => Promise.reject(new Error(GONE)));
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/** @type {(error: unknown) => string} */
export function describe(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Follows a feed, through any trouble, until the function that it returns is called.
 * @param {string} path
 * @param {(frame: Record<string, unknown>) => void} onFrame
 * @param {(trouble: Trouble) => void} onTrouble
 * @returns {() => void}
 */
export function follow(path, onFrame, onTrouble) {
  /** @type {EventSource | undefined} */
  let source;
  let timer = 0;
  /** @type {Record<string, unknown>} */
  let frame = {};
  const stop = () => {
    source?.close();
    clearTimeout(timer);
  };
  /** @type {(trouble: Trouble) => void} */
  const fail = (trouble) => {
    stop();
    timer = setTimeout(connect, RETRY_MILLISECONDS);
    onTrouble(trouble);
  };
  /** @type {(milliseconds: number) => void} */
  const expectNewsIn = (milliseconds) => {
    clearTimeout(timer);
    timer = setTimeout(() => fail({ message: GONE, isOutage: true }), milliseconds);
  };
  /** @type {(event: MessageEvent<string>) => void} */
  const take = ({ type, data }) => {
    expectNewsIn(LONGEST_SILENCE);
    if (type === "changes" && data === "{}") return;
    const parts = Object.entries({ ...(type === "whole" ? {} : frame), ...JSON.parse(data) });
    frame = Object.fromEntries(parts.filter(([, part]) => part !== null));
    onFrame(frame);
  };
  const connect = () => {
    expectNewsIn(LONGEST_LISTING);
    source = new EventSource(`api/${path}`);
    source.addEventListener("whole", take);
    source.addEventListener("changes", take);
    source.addEventListener("trouble", (event) => fail(JSON.parse(event.data)));
    source.addEventListener("error", () => fail({ message: GONE, isOutage: true }));
  };
  connect();
  return stop;
}
