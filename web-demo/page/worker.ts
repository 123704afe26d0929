// The worker that holds one run. All reading and summing happens here, in Rust, so the page stays responsive.

import { initSync, Loader, type Run } from "#wasm";
import type { Failure, Frame, FrameRequest, Line, Overview, Source, Span } from "./model";
import type { Report } from "./summary";

/** Each step of the bar is a repaint, which competes with the reading. */
const PROGRESS_EVERY_MS = 200;
const WARM_UP_MINUTES = 300;
const PIECE_BYTES = 1 << 20;

export type Calls = typeof calls;
export type Request = { id: number; call: keyof Calls; argument: unknown };
export type Reply = { id: number; value: unknown } | { id: number; failure: Failure } | { progress: number };

let loaded: Run | undefined;
/** The file that the browser is reading for us. */
let opened: string | null = null;

function run(): Run {
  if (!loaded) throw new Error("nothing is loaded");
  return loaded;
}

function reply(message: Reply): void {
  postMessage(message);
}

/** A file's bytes, each piece valid until the next. Where the browser allows it, they pass through one buffer. */
async function* pieces(file: Blob): AsyncGenerator<Uint8Array> {
  const stream = file.stream();
  let reader: ReadableStreamBYOBReader | ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>;
  try {
    reader = stream.getReader({ mode: "byob" });
  } catch {
    reader = stream.getReader();
  }
  for (let buffer = new ArrayBuffer(PIECE_BYTES); ; ) {
    const { done, value } = await reader.read(new Uint8Array(buffer));
    if (done) return;
    yield value;
    buffer = value.buffer;
  }
}

const calls = {
  /** Reads a made-up log and drops it. A browser optimises only code that has run, and can do so while the user chooses. */
  warmUp(module: WebAssembly.Module): void {
    initSync({ module });
    const loader = new Loader(JSON.stringify({ zone: [[0, 0]] }), 0);
    const feed = (text: string): void => loader.feed(new TextEncoder().encode(text));
    loader.begin("");
    feed("timestamp, index, name, utilization.gpu, power.draw, temperature.gpu, clocks_event_reasons.active\n");
    for (let minute = 0; minute < WARM_UP_MINUTES; minute++) {
      const time = new Date(minute * 60_000).toISOString().slice(0, 17).replaceAll("-", "/").replace("T", " ");
      const row = (n: number): string => `${time}${(10 + n / 2).toFixed(3)}, 0, GPU, ${n} %, 1${n}.25 W, ${n}, 0x4\n`;
      feed(Array.from({ length: 100 }, (_, n) => row(n)).join(""));
    }
    const sample = loader.finish();
    const lines = ["gpu_util", "power", "temperature"].map((metric) => ({ gpu: 0, pid: null, metric }));
    sample.frame(JSON.stringify({ from_s: 0, to_s: 60 * WARM_UP_MINUTES, columns: 1000, lines }), { push() {} });
    sample.free();
  },

  async load({ module, source }: { module: WebAssembly.Module; source: Source }): Promise<Overview> {
    initSync({ module });
    const total = source.files.reduce((sum, file) => sum + file.size, 0);
    const loader = new Loader(JSON.stringify(source.options), total);
    opened = source.phases?.name ?? null;
    if (source.phases) loader.phases(source.phases.name, new Uint8Array(await source.phases.arrayBuffer()));
    let done = 0;
    let nextProgress_ms = 0;
    for (const file of source.files) {
      opened = file.name;
      loader.begin(file.name);
      for await (const piece of pieces(file)) {
        loader.feed(piece);
        done += piece.length;
        if (performance.now() < nextProgress_ms) continue;
        nextProgress_ms = performance.now() + PROGRESS_EVERY_MS;
        reply({ progress: done / total });
      }
    }
    opened = null;
    loaded = loader.finish();
    return JSON.parse(loaded.overview());
  },

  frame(request: FrameRequest): Frame {
    const lines: Line[] = [];
    const push = (x: Float64Array, y: Float64Array): void => {
      const key = request.lines[lines.length];
      if (key) lines.push({ ...key, x, y });
    };
    return { ...JSON.parse(run().frame(JSON.stringify(request), { push })), lines };
  },

  report(span: Span | null): Report {
    return JSON.parse(run().report(JSON.stringify(span)));
  },

  csv({ input, span }: { input: number | null; span: Span | null }): Blob {
    const parts: Blob[] = [];
    // The bytes are a view of WASM memory, which the Blob copies.
    run().csv(input, JSON.stringify(span), { push: (bytes: Uint8Array<ArrayBuffer>) => parts.push(new Blob([bytes])) });
    return new Blob(parts, { type: "text/csv" });
  },
};

/** Rust throws a `Failure` as JSON. Anything else comes from the browser. */
function asFailure(thrown: unknown): Failure {
  if (typeof thrown === "string") return JSON.parse(thrown);
  const message =
    thrown instanceof WebAssembly.RuntimeError
      ? "The reader stopped, most likely for lack of memory.\nhint: `gpulse report` reads input of any size"
      : `The browser cannot open it. It may be a folder, or have changed since it was chosen. (${thrown})`;
  return { message, file: opened, question: null };
}

self.onmessage = async ({ data: { id, call, argument } }: MessageEvent<Request>): Promise<void> => {
  try {
    reply({ id, value: await calls[call](argument as never) });
  } catch (thrown) {
    reply({ id, failure: asFailure(thrown) });
  }
};
