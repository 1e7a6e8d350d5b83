// What the API answers, as far as the console uses it. This file is for the type checker, and is not served.

/**
 * @typedef {{name: string, role: "admin" | "editor" | "monitor" | "serving", created?: string}} Holder
 * @typedef {{id: string, title: string | null, image: string | null}} Variant
 * @typedef {{id: string, title: string | null, text: string | null, url: string | null, image: string | null,
 *   priority: number, starts: string | null, ends: string | null, features: Record<string, unknown>, variants: Variant[]}} Item
 * @typedef {{lift: number, low: number, high: number}} Lift
 * @typedef {{showings: number, clicks: number}} Showings
 * @typedef {{visits: number, clicks: number}} Count
 * @typedef {{over_editorial: Lift | null, over_random: Lift | null, over_main: Lift | null}} Lifts
 * @typedef {Count & Lifts & {name: string, policy: string | null, share: number, slots: Showings[],
 *   hours: (Count & {from: string})[], segments: (Count & Lifts & {model: string, name: string})[]}} Bucket
 * @typedef {Showings & {id: string, estimate: number | null, standard_deviation: number | null,
 *   variants?: (Variant & Showings & {chance_of_being_best: number})[], outcomes?: Record<string, {estimate: number}>}} ItemReport
 * @typedef {Count & {test_since: string, buckets: Bucket[], items: ItemReport[], gaps: {from: string, to: string | null}[]}} Report
 * @typedef {{cause: string, factor: number}} Reason
 * @typedef {{id: string, share: number, chosen_by: string, reasons: Reason[]}} Usual
 * @typedef {{name: string, share: number, shown: number[], estimates: number[], slate: Usual[]}} Group
 * @typedef {{visitors: number, items: string[], everyone: Group, groupings: {name: string, groups: Group[]}[]}} Overview
 * @typedef {{type: string, module?: string | null, item?: string | null, starts?: string | null, ends?: string | null,
 *   note?: string | null, [field: string]: any}} Rule
 * @typedef {{id: number, rule: Rule, standing: string, trail: {time: string, by: string, act: string}[]}} RuleEntry
 * @typedef {{clicks_an_hour: number, low: number, high: number}} Price
 * @typedef {{kind: string, status: string, detail: string}} Check
 * @typedef {Count & {id: string, status: string, live_items: number, visits_an_hour: number, last_day: Count, checks: Check[]}} ModuleHealth
 * @typedef {{alarms: {kind: string, detail: string}[], modules: ModuleHealth[]}} Health
 * @typedef {{url: string, every: string, private: boolean,
 *   reading: {time: string, items: number, skipped: number, error: string | null} | null}} Feed
 * @typedef {{id: string, public: boolean, pool: string | null, policy: string, feeds: Feed[],
 *   trade_off: {outcome: string, keep_clicks: number} | null}} Module
 * @typedef {{keep_clicks: number, clicks: number, value: number}} CurvePoint
 */

export {};
