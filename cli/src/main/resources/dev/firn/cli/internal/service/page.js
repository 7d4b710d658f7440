// Shows /status. All times and ages are by Firn's clock, as the browser's may be wrong.
"use strict";

const REFRESH_MILLIS = 2000;
const SILENCE_MILLIS = 4000;
const TIMEOUT_MILLIS = 20000;
const CURRENT_SECONDS = 15;
const MAX_NOTICES = 20;
const TABLES_PER_PAGE = 200;
const MIN_BARS = 24;
const STATES_BY_URGENCY = ["parked", "waiting", "copied", "copying", "live", "dropped"];

let latest = null;
const view = { column: "State", descending: false, limit: TABLES_PER_PAGE };

const count = (n) => n?.toLocaleString("en-US") ?? "–";
const utc = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
const age = (time) => (time ? (Date.parse(latest.now) - Date.parse(time)) / 1000 : null);
const bytes = (n) => scaled(n, [1024, 1024, 1024, 1024], ["B", "KB", "MB", "GB", "TB"]);
const seconds = (n) => scaled(n, [60, 60, 24], ["s", "min", "h", "d"]);
const ago = (time) => (time ? `${seconds(Math.max(0, Math.round(age(time))))} ago` : "–");
const from = (time) => `in ${seconds(Math.max(0, Math.round(-age(time))))}`;
const isOld = (readAt) => !readAt || age(readAt) > CURRENT_SECONDS;
const readNote = (readAt) => (readAt ? `as read ${ago(readAt)}` : "not read yet");
const stateOf = (table) => (table.waiting && table.status !== "parked" ? "waiting" : table.status);
const sourceOf = (table) => `${table.source_schema}.${table.source_table}`;

function scaled(value, steps, units) {
  if (value == null) return "–";
  let unit = 0;
  for (; unit < steps.length && value >= steps[unit]; unit++) value /= steps[unit];
  return `${value.toFixed(value < 10 && value % 1 ? 1 : 0)} ${units[unit]}`;
}

// A column that has no cell of its own shows its value as a count. Rows and commits come from a reading of the lake.
const COLUMNS = {
  Table: { value: (table) => table.table, cell: nameCell },
  State: { value: (table) => STATES_BY_URGENCY.indexOf(stateOf(table)) - (table.held_columns.length ? 0.5 : 0), cell: stateCell },
  Lag: { value: (table) => table.lag_seconds, cell: (table) => [seconds(table.lag_seconds)], number: true },
  Rows: { value: (table) => table.rows, number: true, read: true },
  Inserted: { value: (table) => table.since_start.inserted, number: true },
  Updated: { value: (table) => table.since_start.updated, number: true },
  Deleted: { value: (table) => table.since_start.deleted, number: true },
  "Last commit": { value: (table) => age(table.committed_at), cell: (table) => [ago(table.committed_at)], number: true, read: true },
};

function nameCell(table) {
  return sourceOf(table) === table.table ? [table.table] : [table.table, element("small", {}, `from ${sourceOf(table)}`)];
}

function stateCell(table) {
  const cell = [element("span", { class: `badge ${stateOf(table)}` }, stateOf(table))];
  if (table.copy?.estimated_rows) {
    const share = Math.min(0.99, table.copy.rows / table.copy.estimated_rows);
    cell.push(element("progress", { value: share }), `${Math.floor(100 * share)}%, ${count(table.copy.rows)} rows`);
  }
  return cell;
}

function causesOf(table) {
  const held = table.held_columns.map(({ column, reason }) => `The column ${column} is held, because ${reason}.`);
  return [table.reason, table.waiting?.reason, ...held].filter(Boolean);
}

function showState(text, className) {
  document.title = `${text} · Firn ${latest?.pipeline ?? ""}`;
  byId("state").className = `badge ${className}`;
  fill("state", text);
}

// Sets off the command that ends a message, so that one click selects it.
function withCommand(message) {
  const [, cause, command] = message.match(/^(.*: )(firn .*|[A-Z]{4,} [A-Z]{2,} .*)$/s) ?? [];
  return command ? [cause, element("code", {}, command)] : [message];
}

function notice({ kind, title, message, since, retry_at: retryAt }) {
  const times = since ? [`Since ${utc(since)}, ${ago(since)}.`] : [];
  if (kind === "failing") times.push(retryAt ? `Firn tries again at ${utc(retryAt)}, ${from(retryAt)}.` : "Firn is trying again now.");
  return element("li", { class: `notice ${kind}`, "data-key": title, tabindex: 0 },
    element("strong", {}, title), " ", ...withCommand(message), element("small", {}, times.join(" ")));
}

function showAttention() {
  const notices = latest.attention.slice(0, MAX_NOTICES);
  const others = latest.attention.length - notices.length;
  if (others) notices.push({ kind: "more", title: `And ${count(others)} more.`, message: "The list of tables has each with its cause." });
  fill("attention", ...notices.map(notice));
}

function showFigures() {
  const live = latest.tables.filter((table) => stateOf(table) === "live").length;
  const ofLog = [readNote(latest.log_read_at), isOld(latest.log_read_at)];
  const figures = [
    ["Lag", seconds(latest.lag_seconds), `last progress ${ago(latest.progress_at)}`],
    ["Log to read", bytes(latest.lag_bytes), ...ofLog],
    ["Log kept for Firn", bytes(latest.retained_log_bytes), ...ofLog],
    ["Live tables", `${count(live)} of ${count(latest.tables.length)}`, utc(latest.now)],
    latest.next_sync_at
      ? ["Next sync", from(latest.next_sync_at), utc(latest.next_sync_at)]
      : ["Last checkpoint", ago(latest.checkpointed_at), readNote(latest.checkpoint_read_at), isOld(latest.checkpoint_read_at)],
  ];
  fill("figures", ...figures.map(([name, value, note, old]) =>
    element("div", {}, element("dt", {}, name), element("dd", { class: old ? "old" : "" }, value, element("small", {}, note)))));
}

function showChart(id, rateOf) {
  const samples = latest.throughput;
  const [left, width, top, height] = [60, 440, 8, 100];
  const most = Math.max(1, ...samples.map(rateOf));
  const decade = 10 ** Math.floor(Math.log10(most));
  const ceiling = Math.ceil(most / decade) * decade;
  const step = width / Math.max(MIN_BARS, samples.length);
  const y = (rate) => top + height * (1 - rate / ceiling);
  const grid = [0, ceiling / 2, ceiling].flatMap((rate) => [
    shape("line", { x1: left, x2: left + width, y1: y(rate), y2: y(rate) }),
    shape("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, count(rate)),
  ]);
  const bars = samples.map((sample, index) =>
    shape("rect", { x: left + width - (samples.length - index) * step, width: step * 0.85, y: y(rateOf(sample)), height: y(0) - y(rateOf(sample)) },
      shape("title", {}, `${utc(sample.at)}: ${count(rateOf(sample))} a second`)));
  const span = samples.length ? `${utc(samples[0].at)} to ${samples.at(-1).at.slice(11, 19)}` : "";
  fill(id, ...grid, shape("text", { x: left + width, y: top + height + 16, "text-anchor": "end" }, span), ...bars);
}

// Tables that have no value go last in either direction.
function compareTables(left, right) {
  const [a, b] = [left, right].map(COLUMNS[view.column].value);
  return (a == null) - (b == null) || (view.descending ? -1 : 1) * ((a > b) - (a < b));
}

function tableRows(table) {
  const cells = Object.entries(COLUMNS).map(([name, column]) =>
    element("td", { class: `${column.number ? "number" : ""} ${column.read && isOld(latest.read_at) ? "old" : ""}`, "data-label": name },
      ...(column.cell?.(table) ?? [count(column.value(table))])));
  const causes = causesOf(table).map((cause, index) =>
    element("tr", { class: "cause", "data-key": `${index} ${table.table}` }, element("td", { colspan: cells.length }, ...withCommand(cause))));
  return [element("tr", { "data-key": table.table }, ...cells), ...causes];
}

function showTables() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const textOf = (table) => [table.table, sourceOf(table), stateOf(table), ...causesOf(table)].join(" ").toLowerCase();
  const found = latest.tables.filter((table) => words.every((word) => textOf(table).includes(word))).sort(compareTables);
  const order = view.descending ? "descending" : "ascending";
  fill("columns", ...Object.entries(COLUMNS).map(([name, column]) =>
    element("th", { class: column.number ? "number" : "", "aria-sort": name === view.column ? order : "none" }, element("button", { value: name }, name))));
  fill("tables", ...found.slice(0, view.limit).flatMap(tableRows));
  fill("caption", `${count(found.length)} of ${count(latest.tables.length)} tables. Changes count since Firn started. Rows and commits ${readNote(latest.read_at)}.`);
  fill("more", `Show the other ${count(found.length - view.limit)}`);
  byId("more").hidden = found.length <= view.limit;
}

function showChanges() {
  const rows = latest.tables
    .flatMap((table) => table.schema_changes.map((change) => ({ ...change, table: table.table })))
    .sort((a, b) => age(a.at) - age(b.at))
    .slice(0, 50)
    .map(({ table, change, at }) => element("tr", { "data-key": table + change + at }, ...[table, change, utc(at)].map((text) => element("td", {}, text))));
  const note = `${rows.length ? "From" : "None in"} the snapshots that are kept, ${readNote(latest.read_at)}.`;
  fill("changes", ...rows, element("tr", { "data-key": "note" }, element("td", { class: "faint", colspan: 3 }, note)));
}

function show(answer) {
  latest = answer;
  const troubled = latest.attention.length > 0 && ["running", "waiting"].includes(latest.state);
  showState(troubled ? `${latest.state}, needs attention` : latest.state, troubled ? "attention" : latest.state);
  document.body.classList.remove("silent");
  fill("silence");
  fill("pipeline", latest.pipeline);
  showAttention();
  showFigures();
  showChart("changed", (sample) => sample.changes_per_second);
  showChart("copied", (sample) => sample.copied_per_second);
  showTables();
  showChanges();
}

function showSilence(state, title, advice) {
  showState(state, "failing");
  document.body.classList.add("silent");
  const old = latest ? ` Everything below is old: it is from ${utc(latest.now)}.` : "";
  fill("silence", element("p", { class: "notice failing" }, element("strong", {}, title), ` ${advice}${old}`));
}

const showNoAnswer = () =>
  showSilence("not answering", "Firn is not answering.", "It is stopped or suspended, or the network is down. Check that firn run is running.");

function showRefusal(code) {
  if (code === 401) showSilence("not signed in", "Firn refuses this page's token.", "Reload the page, and give http.token as the password.");
  else if (code >= 502 && code <= 504) showNoAnswer();
  else showSilence("no status", `The server gave no status, but an answer with code ${code}.`, "Reload the page to see why.");
}

async function refresh() {
  const silence = setTimeout(showNoAnswer, SILENCE_MILLIS);
  try {
    // Not a relative URL: a browser refuses one if the page's own has the token in it.
    const reply = await fetch(new URL("status", location.origin + location.pathname),
      { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(TIMEOUT_MILLIS) });
    if (reply.ok && reply.headers.get("Content-Type")?.includes("json")) show(await reply.json());
    else showRefusal(reply.status);
  } catch (failure) {
    showNoAnswer();
    console.warn(failure);
  }
  clearTimeout(silence);
  setTimeout(refresh, REFRESH_MILLIS);
}

byId("search").addEventListener("input", () => latest && showTables());
byId("more").addEventListener("click", () => {
  view.limit = Infinity;
  showTables();
});
byId("columns").addEventListener("click", ({ target: { value: column } }) => {
  if (!column) return;
  view.descending = column === view.column ? !view.descending : Boolean(COLUMNS[column].number);
  view.column = column;
  showTables();
});
refresh();
