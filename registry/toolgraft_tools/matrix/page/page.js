// The view lives in the address. Each control changes the address, and `show` draws what it says.

const START = { side: data.side, q: "", engine: "", measured: "", release: "", to: "", model: "", cell: "" };
let view = {};
let isTyping = false;

function address(wanted) {
  const changed = Object.keys(START).filter((key) => wanted[key] !== START[key]);
  // `/` and `=` are safe in a value, and easier to read unescaped.
  const query = new URLSearchParams(changed.map((key) => [key, wanted[key]]));
  return `#${query.toString().replaceAll("%2F", "/").replaceAll("%3D", "=")}`;
}

function addressed() {
  return { ...START, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** Drops what this page does not have, and a cell that the filters hide. */
function settled(wanted) {
  const releaseOf = (name) => data.releases[columnOf(name)];
  const next = { ...wanted };
  if (!SIDES.includes(next.side)) next.side = START.side;
  if (!data.releases.some((release) => release.engine === next.engine)) next.engine = "";
  if (!releaseOf(next.release)) next.release = "";
  const isPair = next.release && releaseOf(next.to)?.engine === releaseOf(next.release).engine;
  if (isPair && next.to !== next.release) next.side = "stock";
  else next.to = "";
  const isShown = next.release
    ? next.cell === next.release || (next.to && next.cell === next.to)
    : visibleColumns(next).includes(columnOf(next.cell));
  const isFound = search(next.q).models.some((model) => model.model === next.model);
  return isShown && isFound ? next : { ...next, model: "", cell: "" };
}

/** A small step, such as a typed letter, replaces the last entry of the history. */
function go(changes, isSmallStep = false) {
  // A comparison is of stock parsers, so asking for the other side ends it.
  const ended = changes.side && view.to ? { release: view.cell || view.release, to: "" } : {};
  const next = settled({ ...view, ...ended, ...changes });
  if (address(next) === address(view)) return;
  history[isSmallStep ? "replaceState" : "pushState"](null, "", address(next));
  isTyping = "q" in changes;
  show(next);
}

function show(next) {
  const last = view;
  const changed = (...keys) => keys.some((key) => last[key] !== next[key]);
  view = next;
  const { models, isSimilar } = search(view.q);
  if (changed("engine", "measured")) drawTable();
  if (changed("engine", "measured", "side")) paintCells();
  if (changed("side", "q", "release", "to")) drawReport(models);
  if (changed("release")) offerComparisons();
  filterRows(models);
  showControls(models, isSimilar);
  const model = models.find((each) => each.model === view.model);
  const chosen = model && { model, column: columnOf(view.cell) };
  markChosen(chosen);
  if (changed("model", "cell", "side")) drawFacts(chosen);
  if (chosen && changed("model", "cell")) {
    byId("detail").scrollTop = 0;
    if (view.release) byId("detail").focus({ preventScroll: true });
    else tabStop.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function showControls(models, isSimilar) {
  if (byId("search").value !== view.q) byId("search").value = view.q;
  document.querySelector(`#sides [value=${view.side}]`).checked = true;
  for (const id of ["engine", "release", "to"]) byId(id).value = view[id];
  byId("measured").checked = Boolean(view.measured);
  for (const id of ["grid", "engine", "only-measured", "legend"]) byId(id).hidden = Boolean(view.release);
  for (const id of ["report", "to"]) byId(id).hidden = !view.release;
  byId("count").textContent = `${models.length} of ${data.models.length} models`;
  byId("empty").hidden = models.length > 0;
  byId("similar").hidden = !isSimilar;
}

function releaseOptions(isWanted) {
  const option = (release, column) => {
    const text = `${release.engine} ${release.label}${MEASURED[column] ? "" : " (not measured)"}`;
    return isWanted(release) && new Option(text, nameOf(release));
  };
  return data.releases.map(option).filter(Boolean).reverse();
}

function offerComparisons() {
  const from = data.releases[columnOf(view.release)];
  const others = releaseOptions((release) => release !== from && release.engine === from?.engine);
  byId("to").replaceChildren(new Option("compare with…", ""), ...others);
}

function choose(cell, isSmallStep) {
  const release = data.releases[columns[cell.cellIndex - 1]];
  go({ model: modelOfRow.get(cell.parentNode).model, cell: nameOf(release) }, isSmallStep);
}

function closeFacts() {
  const link = [...byId("report").querySelectorAll("a")].find((each) => each.href === location.href);
  go({ model: "", cell: "" });
  (link ?? tabStop)?.focus();
}

grid.addEventListener("click", ({ target }) => {
  if (!target.matches("td:not(.gap)")) return;
  choose(target);
  target.focus({ preventScroll: true });
});
grid.addEventListener("mouseover", ({ target }) => {
  if (target.matches("td:not(.gap)")) target.title = target.getAttribute("aria-label");
});
grid.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || !event.target.matches("td")) return;
  const next = neighbour(event.target, event.key);
  if (next) {
    setTabStop(next);
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (view.model) choose(next, true);
  } else if (event.key === "Enter" || event.key === " ") {
    choose(event.target);
  } else {
    return;
  }
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && view.model) closeFacts();
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
byId("search").addEventListener("keydown", (event) => {
  if (event.isComposing || (event.key !== "ArrowDown" && event.key !== "Enter")) return;
  event.preventDefault();
  (view.release ? byId("report").querySelector("summary") : tabStop)?.focus();
});
byId("close").addEventListener("click", closeFacts);
byId("search").addEventListener("input", ({ target }) => go({ q: target.value }, isTyping));
byId("sides").addEventListener("change", ({ target }) => go({ side: target.value }));
byId("measured").addEventListener("change", ({ target }) => go({ measured: target.checked ? "1" : "" }));
for (const id of ["engine", "release", "to"]) {
  byId(id).addEventListener("change", ({ target }) => go({ [id]: target.value }));
}
addEventListener("popstate", () => {
  isTyping = false;
  show(settled(addressed()));
});

for (const engine of new Set(data.releases.map((release) => release.engine))) {
  byId("engine").append(element("option", "", engine));
}
byId("release").append(...releaseOptions(() => true));
byId("caveat").textContent =
  `${data.caveat} Many cases were written to expose bugs, so a score is not a failure rate in production.`;
byId("unknown").hidden = !data.models.some(isUnknown);
byId("legend").open = !matchMedia("(max-width: 760px)").matches;
show(settled(addressed()));
