// The page's end of a worker. Each run has its own, so that closing a run gives all of its memory back.

import type { Failure } from "./model";
import type { Calls, Reply, Request } from "./worker";

/** The bundled text of worker.ts. */
declare const WORKER_SOURCE: string;

// A classic worker from a Blob is the only kind that a page opened from file:// may start.
const workerUrl = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));

export class WorkerError extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

export class WorkerClient {
  readonly #worker = new Worker(workerUrl);
  readonly #waiting = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
  #nextId = 0;

  onProgress = (_fraction: number): void => {};

  constructor() {
    this.#worker.onmessage = ({ data }: MessageEvent<Reply>) => {
      if ("progress" in data) return this.onProgress(data.progress);
      const caller = this.#waiting.get(data.id);
      this.#waiting.delete(data.id);
      if ("failure" in data) caller?.reject(new WorkerError(data.failure));
      else caller?.resolve(data.value as never);
    };
    this.#worker.onerror = (event) => {
      for (const caller of this.#waiting.values()) caller.reject(new Error(`The reader failed: ${event.message}`));
    };
  }

  call<Name extends keyof Calls>(
    call: Name,
    argument: Parameters<Calls[Name]>[0],
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const request: Request = { id: this.#nextId++, call, argument };
    this.#worker.postMessage(request);
    return new Promise((resolve, reject) => this.#waiting.set(request.id, { resolve, reject }));
  }

  /** Stops the worker. Calls that are under way are never answered. */
  close(): void {
    this.#worker.terminate();
  }
}
