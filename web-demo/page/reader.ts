// Reads each source in a worker of its own, behind a progress bar.

import { byId, fill } from "./dom";
import { nameOf, type Source } from "./model";
import { Run } from "./run";
import { WorkerClient } from "./worker-client";

export interface Refusal {
  source: Source;
  error: unknown;
}

export class Reader {
  readonly #card = byId("loading", HTMLElement);
  readonly #bar = byId("progress", HTMLProgressElement);
  readonly #module: Promise<WebAssembly.Module>;
  /** The workers that are still reading. */
  #busy: WorkerClient[] = [];
  /** A worker that has been started ahead of the first input. */
  readonly #warm: WorkerClient[] = [];

  constructor(module: Promise<WebAssembly.Module>, cancelled: () => void) {
    this.#module = module;
    byId("cancel", HTMLButtonElement).onclick = () => {
      this.#stop();
      cancelled();
    };
  }

  async warmUp(): Promise<void> {
    const module = await this.#module;
    const worker = new WorkerClient();
    this.#warm.push(worker);
    await worker.call("warmUp", module);
  }

  /** Never settles if the user cancels, or gives another input meanwhile. */
  async read(sources: Source[]): Promise<Run[] | Refusal> {
    this.#stop();
    fill(byId("loading-name", HTMLElement), `Reading ${nameOf(sources.flatMap(({ files }) => files))}`);
    Object.assign(this.#bar, { value: 0, max: sources.length });
    this.#card.hidden = false;
    this.#card.scrollIntoView({ block: "nearest" });

    const shares = sources.map(() => 0);
    const opening = sources.map(async (source, n) => {
      const worker = this.#warm.pop() ?? new WorkerClient();
      worker.onProgress = (share) => {
        shares[n] = share;
        this.#bar.value = shares.reduce((sum, part) => sum + part);
      };
      this.#busy.push(worker);
      try {
        return await Run.open(worker, await this.#module, source);
      } catch (error) {
        throw { source, error } satisfies Refusal;
      }
    });
    try {
      const runs = await Promise.all(opening);
      this.#busy = [];
      return runs;
    } catch (refusal) {
      return refusal as Refusal;
    } finally {
      this.#stop();
    }
  }

  #stop(): void {
    for (const worker of this.#busy) worker.close();
    this.#busy = [];
    this.#card.hidden = true;
  }
}
