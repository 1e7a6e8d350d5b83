// Numbers and times, in words. Times are in the site's zone, wherever the reader is.

import { site } from "./site.js";

/** @type {(count: number) => string} */
export const whole = (count) => Math.round(count).toLocaleString("en");

/**
 * For an estimate, whose later digits would be noise.
 * @type {(amount: number) => string}
 */
export const about = (amount) => amount.toLocaleString("en", { maximumSignificantDigits: 2, maximumFractionDigits: 1, ...{ roundingPriority: "lessPrecision" } });

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${whole(count)} ${Math.round(count) === 1 ? noun : `${noun}s`.replace(/ys$/, "ies")}`;

/** @type {(share: number, digits?: number) => string} */
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** @type {(rate: number) => string} */
export const clickRate = (rate) => percent(rate, rate < 0.01 ? 2 : 1);

/** @type {(change: number) => string} */
export const signed = (change) => `${change < 0 ? "−" : "+"}${percent(Math.abs(change))}`;

/** @type {(time: string | number, options: Intl.DateTimeFormatOptions, locale?: string) => string} */
const spell = (time, options, locale = "en-GB") => new Date(time).toLocaleString(locale, { timeZone: site.timeZone, ...options });

/** @type {(time: string | number) => string} */
export const day = (time) => spell(time, { day: "numeric", month: "short" });

/** @type {(time: string | number) => string} */
export const clock = (time) => spell(time, { timeStyle: "short" });

/**
 * With its date, unless that is today's.
 * @type {(time: string | number) => string}
 */
export function when(time) {
  const [own, today] = [time, site.now].map((instant) => toInput(instant).slice(0, 10));
  const year = own.slice(0, 4) === today.slice(0, 4) ? "" : ` ${own.slice(0, 4)}`;
  return own === today ? clock(time) : `${day(time)}${year}, ${clock(time)}`;
}

/**
 * As a `datetime-local` control has it.
 * @type {(time: string | number) => string}
 */
export const toInput = (time) => spell(time, { dateStyle: "short", timeStyle: "short" }, "sv").replace(" ", "T");

/** @type {(local: string) => string | null} */
export function fromInput(local) {
  if (!local) return null;
  const asIfUtc = Date.parse(`${local}Z`);
  // The second step allows for a change of the clocks between the guess and the answer.
  const nearer = (/** @type {number} */ guess) => guess + asIfUtc - Date.parse(`${toInput(guess)}Z`);
  return new Date(nearer(nearer(asIfUtc))).toISOString();
}

/** @type {(text: string) => string} */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
