// The table of models by releases.

const grid = byId("grid");
const MEASURED = data.releases.map((_, column) =>
  data.rows.some((row) => SIDES.some((each) => isScored(data.cells[row[each][column]]))),
);
const modelOfRow = new Map();
let columns = []; // each visible column's place in data.releases, or null between engines
let tabStop = null;

function visibleColumns({ engine, measured }) {
  const found = [];
  data.releases.forEach((release, column) => {
    if (engine && release.engine !== engine) return;
    if (measured && !MEASURED[column]) return;
    if (found.length && data.releases[found.at(-1)].engine !== release.engine) found.push(null);
    found.push(column);
  });
  return found;
}

function drawHead() {
  const corner = element("th", "corner");
  corner.rowSpan = 2;
  corner.setAttribute("aria-label", "Model");
  const engines = element("tr", "", corner);
  const versions = element("tr");
  columns.forEach((column, place) => {
    const release = data.releases[column];
    if (place === 0 || column === null || columns[place - 1] === null) {
      engines.append(element("th", "engine", element("span", "", release?.engine)));
    } else {
      engines.lastChild.colSpan += 1;
    }
    versions.append(element("th", "version", element("span", "", release?.label)));
  });
  return element("thead", "", engines, versions);
}

function drawRow(model) {
  const cut = model.model.lastIndexOf("/") + 1;
  const owner = element("span", "owner", model.model.slice(0, cut));
  const mark = isUnknown(model) && element("span", "faint", " *");
  const name = element("th", "", element("div", "", owner, model.model.slice(cut), mark));
  name.scope = "row";
  name.title = `${model.model} (${model.family})`;
  const row = element("tr", "", name, columns.map(() => element("td", "gap")));
  modelOfRow.set(row, model);
  return row;
}

function paintCells() {
  const appearances = new Map(data.cells.map((cell) => [cell, appearance(cell)]));
  for (const [row, model] of modelOfRow) {
    let cell = row.firstChild;
    for (const column of columns) {
      cell = cell.nextSibling;
      if (column === null) continue;
      const { engine, label } = data.releases[column];
      const { look, sign, words } = appearances.get(cellOf(model, column));
      cell.className = look;
      if (cell.textContent !== sign) cell.textContent = sign;
      cell.setAttribute("aria-label", `${model.model} on ${engine} ${label}: ${words}`);
    }
  }
}

function drawTable() {
  columns = visibleColumns(view);
  modelOfRow.clear();
  const widths = ["names", ...columns.map((column) => (column === null ? "gap" : ""))];
  grid.replaceChildren(
    element("colgroup", "", widths.map((name) => element("col", name))),
    drawHead(),
    element("tbody", "", data.models.map(drawRow)),
  );
}

function filterRows(models) {
  for (const [row, model] of modelOfRow) row.hidden = !models.includes(model);
  if (!tabStop?.isConnected || tabStop.parentNode.hidden) {
    setTabStop(grid.querySelector("tbody tr:not([hidden]) td"));
  }
}

function setTabStop(cell) {
  if (tabStop && tabStop !== cell) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

function markChosen(chosen) {
  for (const node of grid.querySelectorAll(".chosen")) node.classList.remove("chosen");
  const place = chosen ? columns.indexOf(chosen.column) : -1;
  if (place < 0) return;
  const row = grid.tBodies[0].rows[data.models.indexOf(chosen.model)];
  for (const node of [row.cells[0], row.cells[place + 1], grid.tHead.rows[1].cells[place]]) {
    node.classList.add("chosen");
  }
  setTabStop(row.cells[place + 1]);
}

function neighbour(cell, key) {
  const rows = [...modelOfRow.keys()].filter((row) => !row.hidden);
  const cells = [...cell.parentNode.querySelectorAll("td:not(.gap)")];
  const inRow = (step) => {
    const place = rows.indexOf(cell.parentNode) + step;
    return rows[Math.min(Math.max(place, 0), rows.length - 1)].cells[cell.cellIndex];
  };
  return {
    ArrowLeft: cells[cells.indexOf(cell) - 1] ?? cell,
    ArrowRight: cells[cells.indexOf(cell) + 1] ?? cell,
    ArrowUp: inRow(-1),
    ArrowDown: inRow(1),
    PageUp: inRow(-20),
    PageDown: inRow(20),
    Home: cells[0],
    End: cells.at(-1),
  }[key];
}
