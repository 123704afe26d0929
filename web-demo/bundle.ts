// Packs the page, its worker, the WASM module and the examples into one HTML file. ./build runs it.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const LIMIT_BYTES = 1_000_000;
const PACKED = {
  module: "pkg/module.wasm",
  "example.gpulse": "../host/assets/demo.gpulse",
  "example-query.csv": "samples/example-query.csv",
  "example-table.txt": "samples/example-table.txt",
};

function bundle(entry: string, define: Record<string, string> = {}): string {
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    alias: { "#wasm": "./pkg/gpulse_web.js" },
    bundle: true,
    define,
    format: "iife",
    minify: true,
    target: ["chrome111", "firefox115", "safari16.4"],
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

function packed(id: string, path: string): string {
  // Zopfli's gzip is 5% smaller than zlib's best. It exits with 0 if the file is missing, but realpathSync throws.
  const base64 = execFileSync("zopfli", ["-c", realpathSync(path)], { encoding: "base64" });
  return `<script type="application/gzip" id="${id}">${base64}</script>`;
}

function digest(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const [output = "", sourcesHash = ""] = process.argv.slice(2);
const style = bundle("page/style.css");
const script = bundle("page/main.ts", { WORKER_SOURCE: JSON.stringify(bundle("page/worker.ts")) });
// The browser itself then holds the page to its promise: no request, and no script but this one.
const policy = [
  "default-src 'none'",
  `script-src ${digest(script)} 'wasm-unsafe-eval'`,
  `style-src ${digest(style)}`,
  "worker-src blob:",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
];
const head = [
  `<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">`,
  `<meta name="sources" content="${sourcesHash}">`,
  `<style>${style}</style>`,
];
const body = [
  ...Object.entries(PACKED).map(([id, path]) => packed(id, path)),
  `<!-- The charts are drawn with uPlot.\n\n${readFileSync("node_modules/uplot/LICENSE", "utf8")}-->`,
  `<script>${script}</script>`,
];
const page = readFileSync("page/index.html", "utf8")
  .replace("<!--build:head-->", () => head.join("\n"))
  .replace("<!--build:body-->", () => body.join("\n"));

const size = Buffer.byteLength(page);
if (size >= LIMIT_BYTES) throw new Error(`the page is ${size} bytes, and must stay under ${LIMIT_BYTES}`);
writeFileSync(output, page);
console.log(`wrote ${output.replace("../", "")}: ${Math.round(size / 1000)} kB`);
