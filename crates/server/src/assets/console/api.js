// Calls the server. Addresses are relative, so the console works under any prefix that a proxy gives it.

export class Problem extends Error {
  /**
   * @param {number} status 0 if the server could not be reached.
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

/**
 * A template tag that keeps each value within its own part of a path.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** @type {(method: string, call: string, body?: unknown) => Promise<any>} */
export async function send(method, call, body) {
  const request = { method, body: JSON.stringify(body), headers: { "X-Masthead-Console": "1" } };
  const response = await fetch(`v1/${call}`, request).catch(() => {
    throw new Problem(0, "the server cannot be reached");
  });
  const reply = await response.json().catch(() => null);
  if (!response.ok) throw new Problem(response.status, reply?.detail ?? `the server answered ${response.status}`);
  return reply;
}

/** @type {(call: string) => Promise<any>} */
export const get = (call) => send("GET", call);

/** @type {(...calls: string[]) => Promise<any[]>} */
export const getAll = (...calls) => Promise.all(calls.map(get));
