// What is packed into the page itself: the WASM module, the examples, and the files that `gpulse view` adds.

import type { Options, Source } from "./model";

/** Small enough to decode between two frames of the display, and a whole number of base64 groups. */
const SLICE_CHARACTERS = 1 << 20;

/** The content of an element that holds base64. */
export async function blobOf(element: Element): Promise<Blob> {
  const text = element.textContent ?? "";
  const parts: Uint8Array<ArrayBuffer>[] = [];
  for (let start = 0; start < text.length; start += SLICE_CHARACTERS) {
    if (start > 0) await new Promise((resume) => setTimeout(resume));
    const binary = atob(text.slice(start, start + SLICE_CHARACTERS));
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
    parts.push(bytes);
  }
  return new Blob(parts);
}

export async function compileModule(element: Element): Promise<WebAssembly.Module> {
  const unzipped = (await blobOf(element)).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unzipped).arrayBuffer());
}

/** What `gpulse view` writes. The files of all runs follow it in this order, each in an element of its own. */
interface Manifest {
  runs: string[][];
  options: Options;
  /** The name of a file of phases, which follows all the others. */
  phases: string | null;
  /** The span to open at. */
  from_us: number | null;
  to_us: number | null;
}

export type Embedded = Pick<Manifest, "from_us" | "to_us"> & { sources: Source[] };

export async function embedded(): Promise<Embedded | null> {
  const json = document.getElementById("manifest")?.textContent;
  if (!json) return null;
  const { runs, options, phases: phasesName, from_us, to_us }: Manifest = JSON.parse(json);
  const elements = [...document.querySelectorAll("script.input")];
  const next = async (name: string): Promise<File> => {
    const element = elements.shift();
    if (!element) throw new Error("This page has been cut short, and its data is missing.");
    return new File([await blobOf(element)], name);
  };
  const groups = await Promise.all(runs.map((names) => Promise.all(names.map(next))));
  const phases = phasesName === null ? null : await next(phasesName);
  const sources = groups.map((files) => ({ files, options, phases, text: null, cells: null }));
  return { sources, from_us, to_us };
}
