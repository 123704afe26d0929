/* tslint:disable */
/* eslint-disable */

/**
 * Reads the files of one run, in pieces.
 */
export class Loader {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Starts the next file.
     */
    begin(name: string): void;
    /**
     * Takes the next piece of that file.
     */
    feed(bytes: Uint8Array | number[]): void;
    /**
     * Ends the last file.
     */
    finish(): Run;
    /**
     * Takes the JSON of `Options`, and the size of all the files together.
     */
    constructor(options: string, total_bytes: number);
    /**
     * Applies a file of phases, before any other file is begun.
     */
    phases(name: string, bytes: Uint8Array | number[]): void;
}

/**
 * A run that has been read.
 */
export class Run {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Gives `parts` the CSV of one input or of all, for the JSON of a `Span` or for `null`.
     */
    csv(input: number | null | undefined, span: string, parts: { push(bytes: Uint8Array<ArrayBuffer>): void }): void;
    /**
     * The JSON of the `Frame` for a `FrameRequest`. Its lines go to `lines`, each as its times and then its values.
     */
    frame(request: string, lines: { push(x: Float64Array, y: Float64Array): void }): string;
    /**
     * The JSON of its `Overview`.
     */
    overview(): string;
    /**
     * The JSON of its `Report`, for the JSON of a `Span` or for `null`.
     */
    report(span: string): string;
}

export type InitInput = RequestInfo | URL | Response | BufferSource | WebAssembly.Module;

export interface InitOutput {
    readonly memory: WebAssembly.Memory;
    readonly __wbg_loader_free: (a: number, b: number) => void;
    readonly __wbg_run_free: (a: number, b: number) => void;
    readonly loader_begin: (a: number, b: number, c: number) => void;
    readonly loader_feed: (a: number, b: number, c: number) => [number, number];
    readonly loader_finish: (a: number) => [number, number, number];
    readonly loader_new: (a: number, b: number, c: number) => [number, number, number];
    readonly loader_phases: (a: number, b: number, c: number, d: number, e: number) => [number, number];
    readonly run_csv: (a: number, b: number, c: number, d: number, e: any) => [number, number];
    readonly run_frame: (a: number, b: number, c: number, d: any) => [number, number, number, number];
    readonly run_overview: (a: number) => [number, number, number, number];
    readonly run_report: (a: number, b: number, c: number) => [number, number, number, number];
    readonly __wbindgen_free: (a: number, b: number, c: number) => void;
    readonly __wbindgen_externrefs: WebAssembly.Table;
    readonly __wbindgen_malloc: (a: number, b: number) => number;
    readonly __wbindgen_realloc: (a: number, b: number, c: number, d: number) => number;
    readonly __externref_table_dealloc: (a: number) => void;
    readonly __wbindgen_start: () => void;
}

export type SyncInitInput = BufferSource | WebAssembly.Module;

/**
 * Instantiates the given `module`, which can either be bytes or
 * a precompiled `WebAssembly.Module`.
 *
 * @param {{ module: SyncInitInput }} module - Passing `SyncInitInput` directly is deprecated.
 *
 * @returns {InitOutput}
 */
export function initSync(module: { module: SyncInitInput } | SyncInitInput): InitOutput;

/**
 * If `module_or_path` is {RequestInfo} or {URL}, makes a request and
 * for everything else, calls `WebAssembly.instantiate` directly.
 *
 * @param {{ module_or_path: InitInput | Promise<InitInput> }} module_or_path - Passing `InitInput` directly is deprecated.
 *
 * @returns {Promise<InitOutput>}
 */
export default function __wbg_init (module_or_path: { module_or_path: InitInput | Promise<InitInput> } | InitInput | Promise<InitInput>): Promise<InitOutput>;
