#!/usr/bin/env node
// Makes the `solc` package beside this file answer --version and --standard-json like native solc.
"use strict";

const { createRequire } = require("node:module");
const { text } = require("node:stream/consumers");
const threads = require("node:worker_threads");

/** @typedef {(name: string) => {contents: string} | {error: string}} Reader */
/** @typedef {(input: string, reader: Reader | {import: Reader}) => string} Compile */
/** @typedef {{sources: Record<string, {content?: string, urls?: string[]}>}} Input */

const load = createRequire(__filename);
/** @type {string} */
const version = load("solc/package.json").version;

/**
 * @param {Input} input
 * @returns {string} solc's standard JSON output
 */
function compile(input) {
  /** @type {{compile: Compile, compileStandardWrapper?: Compile}} */
  const solc = load("solc");
  // The input is copied onto a small fixed stack, so the sources go through the callback.
  const sources = new Map(Object.entries(input.sources));
  for (const name of sources.keys()) input.sources[name] = { urls: [name] };
  /** @type {Reader} */
  const read = (name) => {
    const contents = sources.get(name)?.content;
    return contents === undefined ? { error: "File not found" } : { contents };
  };
  const run = solc.compileStandardWrapper ?? solc.compile;
  return run(JSON.stringify(input), /^0\.[0-5]\./.test(version) ? read : { import: read });
}

/** Compiles standard input on a thread, since only there can the stack be made large enough. */
async function serve() {
  const workerData = await text(process.stdin);
  const resourceLimits = { stackSizeMb: 128 };
  // Whatever the package prints must stay out of the JSON.
  const worker = new threads.Worker(__filename, { workerData, resourceLimits, stdout: true });
  worker.stdout.pipe(process.stderr);
  worker.on("message", (/** @type {string} */ output) => process.stdout.write(output));
}

if (threads.parentPort) {
  threads.parentPort.postMessage(compile(JSON.parse(threads.workerData)));
} else if (process.argv.includes("--version")) {
  process.stdout.write(`solc, from npm\nVersion: ${version}+commit.npm\n`);
} else if (process.argv.includes("--standard-json")) {
  void serve();
} else {
  process.stderr.write("expected --version or --standard-json\n");
  process.exitCode = 2;
}
