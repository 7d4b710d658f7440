// Shows /status. Names and messages are users' text, so they only ever become text nodes.
"use strict";

const REFRESH_MILLIS = 2000;
const FEWEST_BARS = 24;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

// Leaves alone what has not changed, so that a remedy can be selected and copied.
function fill(id, children) {
  const shown = document.getElementById(id);
  const next = shown.cloneNode(false);
  next.append(...children);
  if (!next.isEqualNode(shown)) shown.replaceChildren(...next.childNodes);
}

const count = (n) => n.toLocaleString("en-US");
const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

function scaled(value, step, units) {
  if (value == null) return "–";
  let unit = 0;
  for (; unit < units.length - 1 && value >= step(unit); unit++) value /= step(unit);
  return `${value.toFixed(value < 10 && value % 1 ? 1 : 0)} ${units[unit]}`;
}

const bytes = (n) => scaled(n, () => 1024, ["B", "KB", "MB", "GB", "TB"]);
const seconds = (n) => scaled(n, (unit) => [60, 60, 24][unit], ["s", "min", "h", "d"]);
const ago = (time) => (time ? `${seconds(Math.max(0, Math.round((Date.now() - new Date(time)) / 1000)))} ago` : "–");

function showState(state) {
  document.getElementById("state").className = `badge ${state}`;
  fill("state", [state]);
}

function showProblems(status) {
  const parked = status.tables.filter((table) => table.status === "parked");
  fill("problems", [
    ...status.problems.map((problem) => element("p", "problem", problem)),
    ...parked.map((table) => element("p", "problem", element("strong", "", `${table.table} is parked. `), table.reason)),
    ...status.tables.flatMap((table) => table.held_columns.map((held) =>
      element("p", "problem", element("strong", "", `${table.table} lacks the column ${held.column}. `),
        `It is held, because ${held.reason}. Name it under columns in the pipeline file.`))),
  ]);
}

function showFigures(status) {
  const live = status.tables.filter((table) => table.status === "live").length;
  const figures = [
    ["Lag", seconds(status.lag_seconds)],
    ["Log to read", bytes(status.lag_bytes)],
    ["Log that the source keeps", bytes(status.retained_log_bytes)],
    ["Live tables", `${live} of ${status.tables.length}`],
    status.next_sync_at ? ["Next sync", clock(status.next_sync_at)] : ["Last checkpoint", ago(status.checkpointed_at)],
  ];
  fill("figures", figures.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

function showChart(id, samples, rateOf) {
  const [left, width, top, height] = [60, 440, 8, 100];
  const most = Math.max(1, ...samples.map(rateOf));
  const decade = 10 ** Math.floor(Math.log10(most));
  const ceiling = Math.ceil(most / decade) * decade;
  const bars = Math.max(FEWEST_BARS, samples.length);
  const step = width / bars;
  const y = (rate) => top + height * (1 - rate / ceiling);
  const parts = [0, ceiling / 2, ceiling].flatMap((rate) => [
    shape("line", { x1: left, x2: left + width, y1: y(rate), y2: y(rate) }),
    shape("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, count(rate)),
  ]);
  samples.forEach((sample, index) => {
    const [x, rate] = [left + width - (samples.length - index) * step, rateOf(sample)];
    parts.push(shape("rect", { x, width: step * 0.85, y: y(rate), height: y(0) - y(rate) },
      shape("title", {}, `${clock(sample.at)}: ${count(rate)} a second`)));
    if ((samples.length - 1 - index) % Math.ceil(bars / 4) === 0) {
      parts.push(shape("text", { x: x + step * 0.85, y: top + height + 16, "text-anchor": "end" }, clock(sample.at)));
    }
  });
  fill(id, parts);
}

function stateCell(table) {
  const cell = element("td", "", element("span", `badge ${table.status}`, table.status));
  cell.title = table.reason ?? "";
  if (table.copy) {
    const bar = element("progress", "");
    bar.value = Math.min(0.99, table.copy.rows / Math.max(1, table.copy.estimated_rows));
    cell.append(bar, `${Math.floor(100 * bar.value)}%`);
  }
  return cell;
}

function showTables(tables) {
  fill("tables", tables.map((table) => {
    const { inserted, updated, deleted } = table.since_start;
    const numbers = [seconds(table.lag_seconds), ...[table.copy?.rows ?? table.rows, inserted, updated, deleted].map(count), ago(table.committed_at)];
    return element("tr", "",
      element("td", "", table.table),
      element("td", "faint", `${table.source_schema}.${table.source_table}`),
      stateCell(table),
      ...numbers.map((text) => element("td", "number", text)));
  }));
}

function showChanges(tables) {
  const changes = tables
    .flatMap((table) => table.schema_changes.map((change) => ({ ...change, table: table.table })))
    .sort((a, b) => new Date(b.at) - new Date(a.at))
    .slice(0, 50)
    .map((change) => [element("td", "", change.table), element("td", "", change.change), element("td", "number", ago(change.at))]);
  const rows = changes.length ? changes : [[element("td", "faint", "None in the snapshots that are kept.")]];
  fill("changes", rows.map((cells) => element("tr", "", ...cells)));
}

async function refresh() {
  try {
    // Not a relative URL: a browser refuses one if the page's own has the token in it.
    const reply = await fetch(new URL("status", location.origin + location.pathname));
    if (!reply.ok) throw new Error(reply.statusText);
    const status = await reply.json();
    document.title = `Firn ${status.pipeline}`;
    fill("pipeline", [status.pipeline]);
    showState(status.state);
    showProblems(status);
    showFigures(status);
    showChart("changed", status.throughput, (sample) => sample.changes_per_second);
    showChart("copied", status.throughput, (sample) => sample.copied_per_second);
    showTables(status.tables);
    showChanges(status.tables);
  } catch (failure) {
    showState("unreachable");
    console.warn(failure);
  }
  setTimeout(refresh, REFRESH_MILLIS);
}

refresh();
