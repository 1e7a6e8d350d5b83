// What every page needs to know.

import { path } from "./api.js";

/** @import {Holder} from "./types.js" */

export const site = {
  /** @type {Holder} */
  holder: { name: "", role: "monitor" },
  timeZone: "UTC",
  /** The server's time, in milliseconds, as of the last drawing. */
  now: 0,
  /** Draws the current page again. */
  redraw: async () => {},
};

export const isAdmin = () => site.holder.role === "admin";
export const mayEdit = () => isAdmin() || site.holder.role === "editor";

/** @type {(module: string, tab?: string) => string} */
export const linkTo = (module, tab = "stories") => path`#/modules/${module}/${tab}`;
