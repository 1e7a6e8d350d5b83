// Reorders a page's modules, or fills their templates, and reports what is seen and clicked. See docs/script.md.
// It is served without its indentation and its whole lines of comment, and must stay under 4 kB gzipped.
(async () => {
  /**
   * @typedef {{id: string, varies?: string[], title?: string, summary?: string, url?: string, image?: string}} Item
   * @typedef {{items: Item[], candidates?: (string | false | null)[]}} Slate
   * @typedef {{visit: string, module?: string, item?: string}} Subject
   * @typedef {{box: Element, id: string, template: HTMLTemplateElement | null, teasers: HTMLElement[]}} Module
   */
  /** @type {any} */
  const tag = document.currentScript;
  const { patience = 500, seconds, features, userToken } = tag.dataset;
  const root = document.documentElement;
  const KEY = "masthead-visitor";
  const HANDOVER = "#masthead=";
  // A slot is seen once half of it has been in view for two ticks in a row.
  const TICK_MS = 300;

  /** @type {(element: Element, name: string) => string | null} */
  const setting = (element, name) => element.getAttribute(`data-masthead-${name}`);
  /** @type {(element: Element, selector: string) => any[]} */
  const within = (element, selector) => [...(element.matches(selector) ? [element] : []), ...element.querySelectorAll(selector)];
  const HEADING = ":is(h1,h2,h3,h4,h5,h6,[class*=title],[class*=headline])";
  // A teaser may also link to its section or its author.
  /** @type {(teaser: Element) => HTMLAnchorElement | undefined} */
  const mainLink = (teaser) => {
    const links = within(teaser, "a[href]").sort((one, other) => other.text.trim().length - one.text.trim().length);
    return links.find((link) => within(link, HEADING)[0] ?? (teaser.contains(link.closest(HEADING)) || undefined)) ?? links[0];
  };
  // The attribute may be on a wrapper, so the list is the first element with like children that lead to different pages.
  /** @type {(box: Element) => HTMLElement[]} */
  const teasersOf = (box) => {
    const lists = within(box, "*").map((list) => [...list.children].filter(mainLink));
    /** @type {(list: Element[]) => boolean} */
    const isList = (list) => list.some((one) => list.some((other) => one.tagName === other.tagName && mainLink(one)?.href !== mainLink(other)?.href));
    const marked = within(box, "[data-masthead-item]");
    return marked[0] ? marked : lists.find(isList) ?? lists[0];
  };
  /** @type {(type: string, listener: (event: any) => unknown) => void} */
  const on = (type, listener) => addEventListener(type, listener, { capture: true, passive: true });
  /** @type {(type: string) => Promise<unknown>} */
  const next = (type) => new Promise((resolve) => on(type, resolve));
  // As plain text, a body needs no preflight request.
  /** @type {(call: string, body: unknown, options: RequestInit) => Promise<Response>} */
  const post = (call, body, options) =>
    fetch(new URL(`v1/${call}`, tag.src), { method: "POST", body: JSON.stringify(body), credentials: "omit", ...options });
  /** @type {(events: object[], tries?: number) => void} */
  const send = (events, tries = 3) => {
    const again = () => tries > 1 && setTimeout(send, 5000, events, tries - 1);
    post("events", events, { keepalive: true }).then((reply) => reply.status > 499 && again(), again);
  };

  // Null without consent, and empty with it until the server has issued an id. Storage may be forbidden.
  /** @type {(id?: string) => string | null} */
  const visitor = (id) => {
    try {
      const consent = setting(root, "consent");
      if (consent === "false") localStorage.removeItem(KEY);
      else if (consent === "true" || localStorage.getItem(KEY) !== null) localStorage.setItem(KEY, id ?? localStorage.getItem(KEY) ?? "");
      return localStorage.getItem(KEY);
    } catch {
      return null;
    }
  };

  // The link that led here may have handed over its click, which spares the browser from storing it.
  /** @type {() => void} */
  const timeReading = () => {
    const [visit, module, item] = location.hash.slice(HANDOVER.length).split(",").map(decodeURIComponent);
    history.replaceState(history.state, "", location.pathname + location.search);
    let since = document.hidden ? NaN : 0;
    on("visibilitychange", () => {
      const value = Math.min(Math.round((performance.now() - since) / 1000), 3600);
      if (!document.hidden && Number.isNaN(since)) since = performance.now();
      else if (document.hidden && value >= 0) {
        since = Infinity;
        send([{ visit, module, item, type: "outcome", name: "seconds", value }]);
      }
    });
  };

  /** @type {(teaser: Element, item: Item) => void} */
  const fill = (teaser, item) => {
    /** @type {(name: string) => any[]} */
    const fields = (name) => within(teaser, `[data-masthead-field~=${name}]`);
    for (const link of fields("url")) if (item.url) link.href = item.url;
    for (const field of fields("summary")) if (item.summary) field.textContent = item.summary;
    for (const field of fields("title")) if (item.title) field.textContent = item.title;
    for (const image of item.varies?.includes("image") && !fields("image")[0] ? within(teaser, "img").slice(0, 1) : fields("image")) {
      if (item.image && image.getAttribute("src") !== item.image) {
        image.removeAttribute("srcset");
        image.src = item.image;
      } else if (!image.getAttribute("src")) image.remove();
    }
    // A variant has to be shown, so with no field for it, it takes the place of the headline's words.
    if (item.varies?.includes("title") && !fields("title")[0]) {
      const link = mainLink(teaser) ?? teaser;
      const parts = within(within(link, HEADING)[0] ?? link, "*").filter((part, at) => at === 0 || !link.contains(part.closest("p")));
      const texts = parts.flatMap((part) => [...part.childNodes]).filter((node) => node.nodeType === 3);
      texts.sort((one, other) => other.data.trim().length - one.data.trim().length).forEach((text, at) => (text.data = at ? "" : item.title));
    }
  };

  // Both give the element of each item that they put on the page.
  /** @type {(module: Module, slate: Slate) => Element[]} */
  const build = ({ template, teasers }, { items }) => {
    const made = items.flatMap((item) => {
      /** @type {any} */
      const teaser = template?.content.firstElementChild?.cloneNode(true);
      if (teaser) fill(teaser, item);
      return teaser ?? [];
    });
    if (made[0]) teasers.forEach((teaser) => teaser.remove());
    template?.before(...made);
    return made;
  };
  /** @type {(module: Module, slate: Slate, onThePage: string[]) => Element[]} */
  const reorder = ({ teasers }, { items, candidates = [] }, onThePage) => {
    // A teaser that the server does not know stays as it is.
    const known = teasers.filter((teaser, at) => candidates[at] !== null && !teaser.hidden);
    const places = known.map((teaser) => {
      const place = new Comment();
      teaser.replaceWith(place);
      return place;
    });
    const placed = items.slice(0, places.length).map((item) => {
      const teaser = teasers[candidates.indexOf(item.id)];
      teaser.hidden = false;
      fill(teaser, item);
      return teaser;
    });
    // A story that went to another module comes back, uncounted, if its place would otherwise be empty.
    const repeats = known.filter((teaser) => !placed.includes(teaser) && onThePage.includes(`${candidates[teasers.indexOf(teaser)]}`));
    [...placed, ...repeats].forEach((teaser, slot) => places[slot]?.replaceWith(teaser));
    return placed;
  };

  /** @type {(shown: Map<Element, Subject>, visit: string) => void} */
  const watch = (shown, visit) => {
    /** @type {Map<Element, number>} */
    const ticks = new Map();
    const observer = new IntersectionObserver(
      (entries) => entries.forEach(({ target, intersectionRatio, intersectionRect }) => {
        if (intersectionRatio < 0.5 && intersectionRect.height < innerHeight / 2) ticks.delete(target);
        else if (!ticks.has(target)) ticks.set(target, 0);
      }),
      { threshold: [0, 0.1, 0.25, 0.5] },
    );
    shown.forEach((_, teaser) => observer.observe(teaser));
    let unseen = shown.size;
    const timer = setInterval(() => {
      /** @type {object[]} */
      const views = [];
      ticks.forEach((count, teaser) => {
        const isHidden = document.hidden || teaser.checkVisibility?.({ opacityProperty: true, visibilityProperty: true }) === false;
        ticks.set(teaser, isHidden ? 0 : count + 1);
        if (!isHidden && count > 0) {
          ticks.delete(teaser);
          observer.unobserve(teaser);
          views.push({ ...shown.get(teaser), type: "view" });
        }
      });
      if (views[0]) send(views);
      unseen -= views.length;
      if (unseen <= 0) clearInterval(timer);
    }, TICK_MS);

    const sent = new Set();
    // Enter on a link makes a click too.
    /** @type {(event: MouseEvent) => void} */
    const clicked = (event) => {
      /** @type {any[]} */
      const path = event.composedPath();
      const [link, teaser] = [path.find((node) => node.matches?.("a[href]")), path.find((node) => shown.has(node))];
      if (!link || event.button > 1) return;
      const subject = teaser && mainLink(teaser)?.pathname === link.pathname ? shown.get(teaser) : undefined;
      if (!sent.has(subject)) send([subject ? { ...subject, type: "click" } : { visit, type: "click_other" }]);
      sent.add(subject);
      if (subject && seconds !== undefined && link.origin === location.origin && !link.hash) {
        const href = link.getAttribute("href");
        link.hash = HANDOVER + Object.values(subject).map(encodeURIComponent);
        setTimeout(() => link.setAttribute("href", href));
      }
    };
    on("click", clicked);
    on("auxclick", clicked);
  };

  /** @type {(module: Module) => object} */
  const ask = ({ box, id, template, teasers }) => {
    const relatedTo = setting(box, "related-to");
    return {
      id,
      slots: Math.min((template && Number(setting(box, "slots"))) || teasers.filter((teaser) => !teaser.hidden).length || 4, 100),
      candidates: template ? undefined : teasers.map((teaser) => setting(teaser, "item") || (mainLink(teaser)?.href ?? "")),
      related_to: relatedTo === "" ? location.href : relatedTo,
      summaries: Boolean(template),
      match_links: true,
      wait_for_views: true,
    };
  };

  try {
    let isInUse = false;
    for (const type of ["pointerdown", "keydown", "scroll"]) on(type, () => (isInUse = true));
    new MutationObserver(() => visitor()).observe(root, { attributeFilter: ["data-masthead-consent"] });
    if (location.hash.startsWith(HANDOVER)) timeReading();
    if (document.readyState === "loading") await next("DOMContentLoaded");
    if (Reflect.get(document, "prerendering")) await next("prerenderingchange");

    /** @type {Module[]} */
    const modules = within(root, "[data-masthead-module]").map((box) => {
      const [template, teasers] = [box.querySelector(":scope>template"), teasersOf(box)];
      const own = template ? [...box.children].filter((child) => teasers.some((teaser) => child.contains(teaser))) : teasers;
      return { box, id: box.dataset.mastheadModule, template, teasers: own.sort((one, other) => one.hidden - other.hidden) };
    }).filter(({ template, teasers }) => template ?? teasers[0]);
    // Of two copies of a module, as for phones and for desktops, the one that is displayed is asked for first.
    modules.sort((one, other) => other.box.getClientRects().length - one.box.getClientRects().length);
    const id = visitor();
    if (!modules[0]) return;

    const from = document.referrer && new URL(document.referrer).hostname;
    const context = {
      device: matchMedia("(pointer:coarse)").matches ? (Math.min(screen.width, screen.height) < 600 ? "phone" : "tablet") : "desktop",
      language: navigator.language,
      came_from: from === location.hostname ? "site" : from || "direct",
      ...JSON.parse(features ?? "{}"),
    };
    const user = { ...(userToken ? { token: userToken } : id && { id }), features: context };
    const consent = setting(root, "consent") === "false" ? false : id !== null || undefined;
    let reply;
    // A module that is refused is left out, so that it does not take the others with it.
    do {
      if (reply) console.warn("Masthead left a module out:", reply.detail, modules.splice(parseInt(reply.field.slice(8)), 1));
      reply = await (await post("rank", { modules: modules.map(ask), user, consent }, { signal: AbortSignal.timeout(5000) })).json();
    } while (modules[1] && reply.field?.startsWith("modules["));
    // An id that the server no longer knows is given up.
    visitor(reply.field === "user.id" ? "" : reply.visitor);
    if (!reply.visit) throw reply.detail;

    // Past this point a change would move what the reader is looking at, so only modules further down get theirs.
    const painted = performance.getEntriesByType("paint")[0]?.startTime ?? Infinity;
    const isLate = isInUse || performance.now() > painted + Number(patience);
    const [shown, onThePage] = [new Map(), reply.modules.flatMap((/** @type {Slate} */ { items }) => items.map(({ id }) => id))];
    modules.forEach((module, at) => {
      const { top, height } = module.box.getBoundingClientRect();
      // An empty template has no order to keep.
      if (isLate && top < innerHeight && height > 0 && module.teasers[0]) return console.warn("Masthead left the editors' order: it was too late to change it");
      /** @type {Slate} */
      const slate = reply.modules[at];
      (module.template ? build(module, slate) : reorder(module, slate, onThePage)).forEach((teaser, slot) => {
        shown.set(teaser, { visit: reply.visit, module: module.id, item: slate.items[slot].id });
      });
    });
    if (shown.size > 0 && reply.visit !== "not-counted") watch(shown, reply.visit);
  } catch (error) {
    console.warn("Masthead left the editors' order:", error);
  }
})();
