// Starts the binary and the browser that the tests drive.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

const BINARY = process.env.MASTHEAD ?? join(import.meta.dirname, "../../target/debug/masthead");

/** Launches `$CHROMIUM`, or else the `chromium` on the path. */
export function launchBrowser() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on the PATH; set CHROMIUM to its path");
  // Playwright itself turns off background networking, component updates and sync.
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Runs the binary until it prints the address that it listens on.
 * @param {...string} commandLine
 */
export async function startMasthead(...commandLine) {
  const child = spawn(BINARY, commandLine, { stdio: ["ignore", "pipe", "inherit"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  for await (const line of createInterface(child.stdout)) {
    const url = line.match(/http:\/\/[\d.]+:\d+/)?.[0];
    if (url) return { url, stop: () => (child.kill(), exited) };
  }
  throw new Error(`${BINARY} ended without printing its address`);
}
