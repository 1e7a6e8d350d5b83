// Reorders a page's own markup and reports its clicks. It stores nothing, and if the server is slow or down the
// editors' order stays.
//
//   <ol data-masthead-module="front"><li data-masthead-item="a1">…</li>…</ol>
//   <script src="https://masthead.example/masthead.js" defer></script>
(async () => {
  const PATIENCE_MS = 800;
  const { src } = /** @type {HTMLScriptElement} */ (document.currentScript);
  const endpoint = (/** @type {string} */ call) => new URL(`v1/${call}`, src);

  const modules = [...document.querySelectorAll("[data-masthead-module]")].map((box) => ({
    id: box.getAttribute("data-masthead-module"),
    items: new Map(
      [...box.querySelectorAll("[data-masthead-item]")].map((item) => [item.getAttribute("data-masthead-item"), item]),
    ),
  })).filter(({ items }) => items.size > 0);
  if (modules.length === 0) return;

  const asks = modules.map(({ id, items }) => ({ id, slots: Math.min(items.size, 100), candidates: [...items.keys()] }));
  // As plain text, the body needs no preflight request.
  const request = { method: "POST", body: JSON.stringify({ modules: asks }), signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(endpoint("rank"), request).then((response) => response.json()).catch((error) => ({ detail: error }));
  if (!reply.visit) return console.warn("Masthead left the editors' order:", reply.detail);

  /** @param {object[]} events */
  const send = (events) =>
    navigator.sendBeacon(endpoint("events"), JSON.stringify(events.map((event) => ({ visit: reply.visit, ...event }))));

  /** @type {Map<Element, object>} */
  const clicks = new Map();
  modules.forEach(({ id, items }, at) => {
    /** @type {{id: string}[]} */
    const slate = reply.modules[at].items;
    const ranked = slate.map((item) => /** @type {Element} */ (items.get(item.id)));
    ranked.forEach((element, slot) => clicks.set(element, { type: "click", module: id, item: slate[slot].id }));
    // The ranked items trade places among themselves, so that whatever else is in the box stays where it is.
    const places = [...items.values()].filter((element) => clicks.has(element)).map((element) => {
      const place = document.createComment("");
      element.replaceWith(place);
      return place;
    });
    places.forEach((place, slot) => place.replaceWith(ranked[slot]));
  });
  send(modules.map(({ id }) => ({ type: "view", module: id })));

  /** @param {MouseEvent} event */
  const report = ({ target, button }) => {
    const link = target instanceof Element && button < 2 && target.closest("a[href]");
    const item = link && link.closest("[data-masthead-item]");
    if (link) send([(item && clicks.get(item)) || { type: "click_other" }]);
  };
  addEventListener("click", report, true);
  addEventListener("auxclick", report, true);
})();
