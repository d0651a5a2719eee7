// Brings the report to life. All that it knows of an analysis is in the packed declarations.
// Users' text reaches the page only as text nodes, and on canvases.

const [INK, GREY, PALE, BLUE, RED] = ["#1d2733", "#8793a0", "#e3e8ed", "#0072b2", "#d55e00"];
const dialog = document.querySelector("dialog");
const collator = new Intl.Collator("en", { numeric: true });
const commas = new Intl.NumberFormat("en", { maximumFractionDigits: 6 }).format;
const tables = new Map();
let atlas;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const button = (textContent, onclick) => make("button", { type: "button", textContent, onclick });

function menu(ariaLabel, texts, first) {
  const options = texts.map((text) => new Option(text, text));
  return make("select", { ariaLabel }, first && new Option(first, ""), ...options);
}

// Data: a column has a code for each row, which is an index into its levels, or else a whole number.

// The formats are described in packing.py.
async function unpack(id) {
  const source = [...document.querySelectorAll("[data-packed]")].find((it) => it.dataset.packed === id);
  if (!source) return [{}];
  const text = atob(source.textContent);
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  return [JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))), bytes.subarray(end + 1)];
}

class Column {
  constructor({ kind, levels, stepped, planes }, bytes, rows) {
    const codes = new Float64Array(rows);
    for (let row = 0, sum = 0; row < rows; row++) {
      let count = 0;
      for (let plane = planes - 1; plane >= 0; plane--) count = 256 * count + bytes[plane * rows + row];
      sum = (stepped ? sum : 0) + (bytes[row] & 1 ? (count - 1) / 2 : 0 - count / 2);
      codes[row] = count ? sum : Number.NaN;
    }
    Object.assign(this, { kind, levels, codes });
    if (kind === "real") this.numbers = levels.map((level) => Number(level.replaceAll(",", "")));
  }

  number(row) {
    return this.numbers ? (this.numbers[this.codes[row]] ?? Number.NaN) : this.codes[row];
  }

  text(row) {
    const code = this.codes[row];
    if (Number.isNaN(code)) return "";
    return this.kind === "whole" ? commas(code) : this.levels[code];
  }

  plain(row) {
    return this.kind === "text" ? this.text(row) : this.text(row).replaceAll(",", "");
  }

  // A test of rows, from a test of cells without their thousands' commas.
  where(test) {
    if (this.kind === "whole") return (row) => test(String(this.codes[row]));
    const [passes, empty] = [this.levels.map(test), test("")];
    return (row) => passes[this.codes[row]] ?? empty;
  }

  get sortKeys() {
    if (this.kind !== "text") return this.codes;
    this.ranks ??= new Map(this.levels.toSorted(collator.compare).map((level, rank) => [level, rank]));
    const ranks = this.levels.map((level) => this.ranks.get(level));
    return this.codes.map((code) => ranks[code]);
  }
}

async function load(declared) {
  let [{ rows, columns }, bytes] = await unpack(declared.id);
  for (const [name, described] of Object.entries(columns)) {
    columns[name] = new Column(described, bytes, rows);
    bytes = bytes.subarray(described.planes * rows);
  }
  return { ...declared, columns, rows: Array.from({ length: rows }, (_, row) => row) };
}

function fieldText({ columns }, { value, low, high }, row) {
  const [middle, from, to] = [value, low, high].map((name) => columns[name]?.text(row));
  if (!from) return middle ?? "";
  return middle ? `${middle} (${from} to ${to})` : `${from} to ${to}`;
}

const address = (id, storedRow) => `#${new URLSearchParams({ table: id, row: storedRow })}`;

function parseRegion(text) {
  const match = /^(.+):(\d+)\s*[-–]\s*(\d+)$/.exec(text.replaceAll(",", "").trim());
  return match && { contig: match[1], from: Number(match[2]), to: Number(match[3]) };
}

const sameContig = (one, other) => one.replace(/^chr/i, "") === other.replace(/^chr/i, "");

// Tables

// A word may be part of any text, a region, or a position within the row's place.
function searchTests({ columns }, text) {
  const [first, last] = [columns.position ?? columns.start, columns.position ?? columns.end];
  const overlaps = (from, to) => (row) => first?.codes[row] <= to && last?.codes[row] >= from;
  const texts = Object.keys(columns).filter((name) => columns[name].kind === "text" && name !== "_verdict");
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return words.flatMap((word) => {
    const [region, bare] = [columns.contig && parseRegion(word), word.replaceAll(",", "")];
    if (region) {
      const onContig = columns.contig.where((name) => sameContig(name.toLowerCase(), region.contig));
      return [onContig, overlaps(region.from, region.to)];
    }
    const tests = texts.map((name) => columns[name].where((cell) => cell.toLowerCase().includes(bare)));
    if (/^\d+$/.test(bare)) tests.push(overlaps(Number(bare), Number(bare)));
    return (row) => tests.some((test) => test(row));
  });
}

// The controls, and a function that gives the tests which they stand for, and those in words.
function filters(table) {
  const { columns } = table;
  const placeholder = columns.contig ? "Search, or type contig:from-to" : "Search";
  const search = make("input", { type: "search", placeholder, ariaLabel: "Search" });
  const menus = new Map();
  for (const name of table.filters.filter((name) => columns[name].levels.length > 1)) {
    const levels = columns[name].levels.toSorted(collator.compare);
    menus.set(menu(name, levels, `Any ${name}`), (chosen) => columns[name].where((it) => it === chosen));
  }
  if (columns._verdict) {
    const raised = [...new Set(columns.flags.levels.flatMap((flags) => flags.split(",")))];
    const choices = ["With", "Without"].flatMap((how) => raised.map((flag) => `${how} ${flag}`));
    menus.set(menu("flag", [...columns._verdict.levels, ...choices], "Any flag"), (chosen) => {
      const [how, flag] = chosen.split(" ");
      if (!choices.includes(chosen)) return columns._verdict.where((verdict) => verdict === chosen);
      return columns.flags.where((flags) => flags.split(",").includes(flag) === (how === "With"));
    });
  }
  const ranged = table.details.filter(({ value }) => value && columns[value].kind !== "text");
  const headings = ranged.map(({ heading }) => heading);
  const which = menu("Column of the range", headings);
  const ends = ["from", "to"].map((end) => make("input", { placeholder: end, ariaLabel: end }));
  const range = ranged.length > 0 && make("span", {}, which, ...ends);
  which.value = (ranged.find(({ value }) => value === table.ranged) ?? ranged[0])?.heading;

  function read() {
    const chosen = [...menus].filter(([select]) => select.value);
    const tests = [
      ...chosen.map(([select, test]) => test(select.value)),
      ...searchTests(table, search.value),
    ];
    const words = [search.value, ...chosen.map(([select]) => select.value)];
    ends.forEach((input, upper) => {
      const limit = Number(input.value.replace(/,(?=\d{3}(\D|$))/g, ""));
      input.setCustomValidity(Number.isNaN(limit) ? "Type a number, such as 0.05 or 12,000" : "");
      if (!input.value.trim() || Number.isNaN(limit)) return;
      const column = columns[ranged[which.selectedIndex].value];
      tests.push((row) => (upper ? column.number(row) <= limit : column.number(row) >= limit));
      words.push(`${which.value} ${upper ? "≤" : "≥"} ${input.value}`);
    });
    return [tests, words.filter(Boolean).join("; ")];
  }
  return [make("div", { className: "controls" }, search, ...menus.keys(), range), read];
}

function fillRow(table, line, row) {
  const verdict = table.columns._verdict?.text(row) ?? atlas.quotable;
  line.className = verdict === atlas.quotable ? "" : `doubtful ${verdict === atlas.unsound ? "unsound" : ""}`;
  const href = address(table.id, table.columns._row.codes[row]);
  line.onclick = () => getSelection().isCollapsed && location.assign(href);
  table.listed.forEach((field, index) => {
    const [cell, text] = [line.cells[index], fieldText(table, field, row)];
    cell.append(index ? text : make("a", { href, textContent: text || "(open)" }));
    cell.dataset.heading = field.heading;
    cell.classList.toggle("remark", field.value === "_remark");
    cell.classList.toggle("long", /\S{18}/.test(text) || text.length > 32);
    cell.classList.toggle("unbroken", /\S{33}/.test(text));
  });
}

// DataTables asks for one page at a time, so that rows stay in their columns.
function showTable(table, holder, rows = table.rows) {
  const [controls, read] = filters(table);
  const sortedBy = table.listed.map(({ value, low }) => table.columns[value || low]);
  const first = table.listed.findIndex(({ value }) => value && value === table.order);
  const paged = rows.length > table.pageRows;
  const headings = table.listed.map((it) => make("th", { textContent: it.heading, title: it.meaning }));
  const element = make("table", {}, make("thead", {}, make("tr", {}, ...headings)));
  holder.replaceChildren(...(rows.length > 3 ? [controls] : []), element);
  let sorted = { by: "undefined", rows };
  let filter = "";

  function answer({ draw, start, length, order: [order] }, reply) {
    if (String(JSON.stringify(order)) !== sorted.by) {
      const [keys, sign] = [order && sortedBy[order.column].sortKeys, order?.dir === "desc" ? -1 : 1];
      const compare = (a, b) =>
        Number.isNaN(keys[a]) - Number.isNaN(keys[b]) || sign * (keys[a] - keys[b]) || 0;
      sorted = { by: String(JSON.stringify(order)), rows: order ? rows.toSorted(compare) : rows };
    }
    const [tests, words] = read();
    const found = tests.reduce((kept, test) => kept.filter(test), sorted.rows);
    const data = found.slice(start, length < 0 ? undefined : start + length).map((row) => ({ row }));
    filter = words && `, filtered from ${commas(rows.length)} by: ${words}`;
    reply({ draw, data, recordsTotal: rows.length, recordsFiltered: found.length });
  }

  const view = new DataTable(element, {
    serverSide: true,
    ajax: answer,
    autoWidth: false,
    orderMulti: false,
    order: first < 0 ? [] : [[first, table.descending ? "desc" : "asc"]],
    pageLength: table.pageRows,
    lengthMenu: [...new Set([table.pageRows, 50, atlas.printedRows])],
    layout: {
      topStart: null,
      topEnd: null,
      bottomStart: "info",
      bottomEnd: paged ? ["pageLength", "paging"] : null,
    },
    language: { lengthMenu: "_MENU_ a page", zeroRecords: "No row matches", emptyTable: "No row matches" },
    columns: sortedBy.map(({ kind }) => ({
      data: null,
      defaultContent: "",
      className: kind === "text" ? "" : "number",
      orderSequence: ["asc", "desc"],
    })),
    createdRow: (line, { row }) => fillRow(table, line, row),
    infoCallback: (_settings, from, to, _all, found) => {
      if (!paged && !filter) return "";
      const range = to - from + 1 < found ? `${commas(from)} to ${commas(to)} of ` : "";
      return make("p", { textContent: `${range}${commas(found)} row${found === 1 ? "" : "s"}${filter}` })
        .innerHTML;
    },
  });
  controls.oninput = () => view.draw();
  controls.onchange = ({ target }) => target.tagName === "SELECT" && view.draw();
  return view;
}

function printWhole(view) {
  const { recordsDisplay, length, page } = view.page.info();
  const details = view.table().node().closest("details:not([open])");
  if (recordsDisplay > atlas.printedRows) return;
  view.page.len(atlas.printedRows).draw();
  details?.toggleAttribute("open");
  const restore = () => {
    view.page.len(length).draw().page(page).draw("page");
    details?.toggleAttribute("open");
  };
  addEventListener("afterprint", restore, { once: true });
}

// Plots

const resizer = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.clientWidth) echarts.getInstanceByDom(target)?.resize();
});

function axis(name, log, values, narrow) {
  const formatter = (value) => (Math.abs(value) >= 1e6 ? `${commas(value / 1e6)}M` : commas(value));
  const common = { name, nameLocation: "middle", nameGap: 26, splitLine: { show: false } };
  const line = { axisLine: { show: true, onZero: false }, axisTick: { show: true } };
  const axisLabel = { formatter, hideOverlap: true };
  if (!log) return { ...common, ...line, axisLabel, scale: true, splitNumber: narrow ? 3 : 5 };
  const known = values.filter((value) => value > 0);
  const min = known.reduce((a, b) => Math.min(a, b), Infinity) / 1.1;
  const max = known.reduce((a, b) => Math.max(a, b), 0) * 1.1;
  const decades = Array.from({ length: 19 }, (_, power) => 10 ** (power - 8));
  const ticks = [[1, 1.5, 2, 3, 4, 5, 7], [1, 2, 5], [1, 3], [1]].map((steps) =>
    decades.flatMap((decade) => steps.map((step) => step * decade)).filter((at) => min <= at && at <= max),
  );
  const customValues = ticks.find(({ length }) => length <= (narrow ? 4 : 7)) ?? ticks.at(-1);
  const marks = { axisLabel: { ...axisLabel, customValues }, axisTick: { show: true, customValues } };
  return { ...common, ...line, ...marks, type: "log", min, max };
}

function series({ kind, x, y, colour, name, size = 1, symbol = "circle" }, index) {
  const common = { name, z: 3 + index, color: colour, data: Array.from(x, (at, index) => [at, y[index]]) };
  if (kind === "points") return { ...common, type: "scatter", symbol, symbolSize: 5.5 * size, large: true };
  const areaStyle = kind === "area" ? { opacity: 0.45 } : undefined;
  return {
    ...common,
    type: "line",
    silent: true,
    areaStyle,
    symbol: "none",
    lineStyle: { width: 1.4 * size },
  };
}

function plot(element, panel, more = {}) {
  const names = panel.y_names ?? [];
  element.style.minHeight = `${14 * names.length + 72}px`;
  const chart = echarts.getInstanceByDom(element) ?? echarts.init(element);
  const values = (which) => panel.layers.flatMap((layer) => Array.from(layer[which]));
  const narrow = element.clientWidth < 600;
  const marker = { type: "line", silent: true, data: [] };
  const [rules, bands] = [[panel.rule ?? []].flat(), panel.band ? [panel.band] : []];
  marker.markLine = { symbol: "none", label: { show: false }, data: rules.map((xAxis) => ({ xAxis })) };
  // By default, ECharts rounds a line's place to two decimals, which is 10 kb.
  Object.assign(marker.markLine, { precision: 6, lineStyle: { color: INK, type: "solid", width: 1 } });
  marker.markArea = { itemStyle: { color: PALE }, data: bands.map((it) => it.map((xAxis) => ({ xAxis }))) };
  const marked = [...bands.flat(), ...rules];
  const xAxis = {
    min: ({ min }) => Math.min(min, ...marked),
    max: ({ max }) => Math.max(max, ...marked),
    ...axis(panel.x_label, panel.log_x, values("x").concat(marked), narrow),
  };
  if (panel.x_names?.length) {
    const named = new Map(panel.x_names);
    const customValues = [...named.keys()];
    xAxis.axisLabel = { customValues, formatter: (at) => named.get(at), hideOverlap: true };
    xAxis.axisTick = { show: true, customValues };
  } else if (!panel.log_x) Object.assign(xAxis.axisLabel, { showMinLabel: false, showMaxLabel: false });
  const yAxis = axis(panel.y_label, panel.log_y, values("y"), !panel.log_y);
  if (!panel.y_label) {
    const margin = panel.downward ? 1 : 0;
    Object.assign(yAxis, { min: ({ min }) => margin && min - margin, max: ({ max }) => max + margin });
  }
  if (names.length) {
    const axisLabel = { customValues: [...names.keys()], formatter: (at) => names[at], fontSize: 11 };
    Object.assign(yAxis, { min: -0.6, max: names.length - 0.4, axisLabel, axisTick: { show: false } });
  }
  const legendLines =
    Math.ceil((90 * panel.layers.filter(({ name }) => name).length) / element.clientWidth) || 1;
  chart.setOption(
    {
      animation: false,
      textStyle: { fontFamily: "system-ui, sans-serif" },
      legend: { top: 0, right: 0, itemWidth: 14, itemHeight: 8, textStyle: { fontSize: 11 } },
      grid: { left: 8, right: 14, top: 10 + 18 * legendLines, bottom: more.dataZoom ? 80 : 44 },
      xAxis,
      yAxis: { ...yAxis, show: Boolean(panel.y_label || names.length), inverse: panel.downward },
      series: [...panel.layers.map(series), marker],
      ...more,
    },
    true,
  );
  resizer.observe(element);
  return chart;
}

// Those of a track's points, or of the rows that it marks, that are in one group and on one contig.
function pointsOn({ columns, rows }, names, group, contig) {
  const wanted = [group, contig];
  const tests = names.map((name, index) => columns[name].where((text) => text === wanted[index]));
  return rows.filter((row) => tests[0](row) && tests[1](row));
}

function trackLayers(track, group, contig) {
  const own = pointsOn(track, ["group", "contig"], group, contig);
  const marks = tables.get(track.marks);
  const layer = (id, { columns }, rows, value, style) => ({
    kind: "points",
    x: rows.map((row) => columns.position.number(row) / 1e6),
    y: rows.map((row) => columns[value].number(row)),
    open: (index) => tables.has(id) && location.assign(address(id, columns._row.codes[rows[index]])),
    ...style,
  });
  const size = own.length > 2000 ? 0.6 : 1;
  const [unsound, sound] = [0, 1].map((is) => own.filter((row) => track.columns.sound.codes[row] === is));
  const layers = [
    layer(track.table, track, unsound, "value", { colour: GREY, size, name: atlas.unsound }),
    layer(track.table, track, sound, "value", { colour: BLUE, size }),
  ];
  if (marks) {
    const style = { colour: RED, size: 2.4, symbol: "diamond", name: marks.title };
    layers.push(
      layer(marks.id, marks, pointsOn(marks, [track.within, "contig"], group, contig), track.value, style),
    );
  }
  return layers.filter(({ x }) => x.length);
}

async function showTrack(declared, holder, focus) {
  declared.loaded ??= load(declared);
  const track = await declared.loaded;
  const groups = menu(track.within, track.columns.group.levels);
  const contigs = menu("contig", track.columns.contig.levels.toSorted(collator.compare));
  if (focus) [groups.value, contigs.value] = [focus.group, focus.contig];
  if (groups.selectedIndex < 0 || contigs.selectedIndex < 0) return false;
  const region = make("input", { className: "region", ariaLabel: "Region" });
  const element = make("div", { className: "plot" });
  let chart;
  let layers;

  const shown = () => ["startValue", "endValue"].map((end) => chart.getOption().dataZoom[0][end]);
  const zoom = (startValue, endValue) => chart.dispatchAction({ type: "dataZoom", startValue, endValue });
  const scale = (factor) => {
    const [from, to] = shown();
    zoom((from + to - (to - from) * factor) / 2, (from + to + (to - from) * factor) / 2);
  };
  const name = () => {
    const ends = layers.length ? shown().map((at) => commas(Math.round(at * 1e6))) : [];
    region.value = `${contigs.value}:${ends.join("-")}`;
    region.setCustomValidity("");
  };
  const describe = ({ value: [x, y] }) => `${commas(Math.round(x * 1e6))}: ${commas(y)}`;

  function draw() {
    layers = trackLayers(track, groups.value, contigs.value);
    const panel = {
      x_label: `Position on contig ${contigs.value} (Mb)`,
      y_label: track.label,
      log_y: track.log,
    };
    const rule = focus?.contig === contigs.value ? focus.position / 1e6 : null;
    const dataZoom = { type: "slider", bottom: 8, height: 20, showDetail: false, showDataShadow: false };
    const tooltip = { renderMode: "richText", formatter: describe };
    chart = plot(element, { ...panel, layers, rule }, { dataZoom, tooltip });
    name();
  }

  groups.onchange = () => {
    const before = shown();
    draw();
    zoom(...before);
  };
  contigs.onchange = draw;
  region.onchange = () => {
    const asked = parseRegion(region.value);
    const contig = asked && track.columns.contig.levels.find((known) => sameContig(known, asked.contig));
    if (!contig) return region.setCustomValidity("Type contig:from-to, with a contig of this plot");
    contigs.value = contig;
    draw();
    zoom(asked.from / 1e6, asked.to / 1e6);
  };
  const buttons = [
    button("Zoom in", () => scale(1 / 3)),
    button("Zoom out", () => scale(3)),
    button("All", draw),
  ];
  holder.append(make("div", { className: "controls" }, groups, contigs, region, ...buttons), element);
  draw();
  chart
    .on("datazoom", name)
    .on("click", ({ seriesIndex, dataIndex }) => layers[seriesIndex]?.open(dataIndex));
  if (focus) {
    const along = Float64Array.from(layers.flatMap(({ x }) => x)).sort();
    const middle = along.findLastIndex((at) => at <= focus.position / 1e6);
    zoom(along[Math.max(middle - atlas.neighbours, 0)], along[middle + atlas.neighbours] ?? along.at(-1));
  }
  return layers.length > 0;
}

// An open row

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function drawCommand(table, key) {
  const words = [table.analysis, table.name, ...key].map(shellWord);
  return make("pre", { className: "command", textContent: [atlas.command, ...words].join(" ") });
}

function rowValues(table, row) {
  const listed = new Set(table.listed.map(({ value, low }) => value || low));
  const items = table.details.map((field) => {
    const text = fieldText(table, field, row);
    const term = make("dt", { textContent: field.heading });
    const className = listed.has(field.value || field.low) ? "listed" : "";
    return text && make("div", { className, title: field.meaning }, term, make("dd", { textContent: text }));
  });
  return make("dl", { className: "values" }, ...items.filter(Boolean));
}

function rowWarnings({ columns, flags }, row) {
  const verdict = columns._verdict?.text(row) ?? atlas.quotable;
  const raised = (columns.flags?.text(row) ?? "").split(",").filter((flag) => flags[flag]);
  return [
    verdict !== atlas.quotable && make("p", { className: "alert", textContent: columns._remark.text(row) }),
    ...raised.map((flag) => make("p", { className: "note" }, make("b", {}, `${flag}: `), flags[flag])),
  ].filter(Boolean);
}

function showLinks(table, row, body) {
  for (const link of table.links) {
    const other = tables.get(link.table);
    const rows = Object.entries(link.on).reduce((kept, [here, there]) => {
      const wanted = table.columns[here].plain(row);
      return kept.filter(other.columns[there].where((text) => text === wanted));
    }, other.rows);
    if (!rows.length && (!other.holds || other.folded)) continue;
    const holder = make("div", { className: "rows" });
    const listing = make("div", { className: `listing fit-${other.index}` }, holder);
    listing.append(make("p", { className: "caption", textContent: other.holds }));
    const title = [other.title, make("span", {}, other.analysis === table.analysis ? "" : other.analysis)];
    if (!other.folded) body.append(make("h3", {}, ...title), listing);
    else body.append(make("details", {}, make("summary", {}, ...title), listing));
    const view = showTable(other, holder, rows);
    body.addEventListener("leave", () => view.destroy());
  }
}

async function showRow(table, row, body) {
  const { columns } = table;
  body.append(...rowWarnings(table, row), rowValues(table, row));
  table.plots ??= unpack(`${table.id}/evidence`);
  const panels = JSON.parse((await table.plots)[0][columns._row.codes[row]] ?? "null");
  const grid = body.appendChild(make("div", { className: "plots" }));
  const elements = (panels ?? []).map(({ title, caption, large }) => {
    const element = make("div", { className: "plot", role: "img", ariaLabel: title });
    const parts = [make("h3", {}, title), element, make("figcaption", {}, caption)];
    if (large) grid.before(make("figure", { className: "large" }, ...parts));
    else grid.append(make("figure", {}, ...parts));
    return element;
  });
  for (const [index, element] of elements.entries()) plot(element, panels[index]);
  const absent = table.evidence && !panels && (columns.status?.text(row) ?? "done") === "done";
  const key = table.key.map((name) => `${name}=${columns[name].plain(row)}`);
  const why = absent
    ? "The job is too large for this row's plots. This draws them"
    : "To save this row's plots";
  const command = [make("h3", {}, why), drawCommand(table, key)];
  if (absent) body.append(...command);
  showLinks(table, row, body);
  const stretches = make("div");
  if (table.evidence) body.append(stretches);
  else grid.after(stretches);
  const [start, end] = ["start", "end"].map((name) => (columns.position ?? columns[name])?.number(row));
  let placed = false;
  for (const track of atlas.tracks) {
    if (track.analysis !== table.analysis || !columns[track.within] || !columns.contig || !(end > 0))
      continue;
    const holder = stretches.appendChild(make("div", { className: "track" }, make("h3", {}, track.title)));
    const [group, contig] = [columns[track.within].text(row), columns.contig.text(row)];
    if (!(await showTrack(track, holder, { group, contig, position: (start + end) / 2 }))) holder.remove();
    placed = true;
  }
  if (!absent && table.key.length && (placed || elements.length)) body.append(...command);
}

// The address names the open row, so that Back works and a row can be linked to.
async function follow() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const table = tables.get(asked.get("table"));
  dialog.lastChild?.dispatchEvent(new Event("leave"));
  for (const element of dialog.querySelectorAll(".plot")) echarts.dispose(element);
  dialog.replaceChildren();
  if (!table) return dialog.close();
  const row = table.columns._row.codes.indexOf(Number(asked.get("row")));
  const names = table.key.length ? table.key : table.listed.slice(0, 2).map(({ value, low }) => value || low);
  const named = (name) => {
    const text = table.columns[name].text(row);
    return /^[\d,]+$/.test(text) ? `${name} ${text}` : text;
  };
  const title = row < 0 ? "A row that this page does not hold" : names.map(named).join(" · ");
  const heading = make("h2", { id: "row-title" }, make("span", {}, `${table.analysis}: ${table.title}`));
  heading.append(title);
  const body = make("div");
  const buttons = [
    dialog.open && button("Back", () => history.back()),
    button("Close", () => dialog.close()),
  ];
  dialog.append(make("header", {}, heading, ...buttons), body);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  if (row < 0)
    body.append(table.holds, " This draws it:", drawCommand(table, [`row=${Number(asked.get("row"))}`]));
  else await showRow(table, row, body);
  body.dataset.ready = "";
}

async function start() {
  [atlas] = await unpack("atlas");
  const loaded = await Promise.all(atlas.tables.map(load));
  for (const [index, table] of loaded.entries()) tables.set(table.id, Object.assign(table, { index }));
  for (const listing of document.querySelectorAll("[data-table]")) {
    const table = tables.get(listing.dataset.table);
    const view = showTable(table, listing.querySelector(".rows"));
    if (table.holds && !table.folded) {
      const command = drawCommand(
        table,
        table.key.map((name) => `${name}=VALUE`),
      );
      listing.append(make("div", { className: "caption on-screen" }, "To draw any row:", command));
    }
    addEventListener("beforeprint", () => printWhole(view));
  }
  for (const block of document.querySelectorAll("[data-track]")) {
    const track = atlas.tracks.find(({ id }) => id === block.dataset.track);
    const watcher = new IntersectionObserver((entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      watcher.disconnect();
      showTrack(track, block.querySelector(".track"));
    });
    watcher.observe(block);
  }
  for (const image of document.querySelectorAll("figure img")) {
    const link = make("a", { href: image.src, download: image.dataset.file, textContent: "Save as SVG" });
    image.closest("figure").querySelector("figcaption").append(" ", link);
  }
  dialog.onclose = () => {
    if (!dialog.open && location.hash.startsWith("#table=")) history.pushState(null, "", "#");
  };
  dialog.onclick = ({ target, clientX }) => {
    const { left, right } = dialog.getBoundingClientRect();
    if (target === dialog && (clientX < left || clientX > right)) dialog.close();
  };
  addEventListener("hashchange", follow);
  await follow();
  document.body.dataset.ready = "";
}

start();
