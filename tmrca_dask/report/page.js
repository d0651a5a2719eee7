"use strict";

for (const image of document.querySelectorAll("figure img")) {
  const link = Object.assign(document.createElement("a"), {
    href: image.src,
    download: image.dataset.file,
    textContent: "Save as SVG",
  });
  image.closest("figure").querySelector("figcaption").append(" ", link);
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// A number for each cell to sort by, and NaN for an empty one.
function sortKeys(cells, numeric) {
  if (numeric) return cells.map((cell) => parseFloat(cell.replaceAll(",", "")));
  const distinct = [...new Set(cells)].sort(new Intl.Collator("en", { numeric: true }).compare);
  const ranks = new Map(distinct.map((cell, rank) => [cell, cell ? rank : NaN]));
  return cells.map((cell) => ranks.get(cell));
}

async function enliven(listing) {
  const columns = await unpack(listing.dataset.cells);
  const pageRows = Number(listing.dataset.pageRows);
  const headings = [...listing.querySelectorAll("th")];
  const search = listing.querySelector("input");
  const order = columns[0].map((_, row) => row);
  let found = order, first = 0, lines;

  function show() {
    const body = listing.querySelector("tbody");
    body.replaceChildren();
    for (const row of found.slice(first, first + pageRows)) {
      const line = body.insertRow();
      columns.forEach((cells, column) =>
        Object.assign(line.insertCell(), { textContent: cells[row], className: headings[column].className }));
    }
    const [from, to, all] = [first + 1, first + body.rows.length, found.length].map((n) => n.toLocaleString("en"));
    if (search) listing.querySelector("output").value = found.length ? `${from} to ${to} of ${all}` : "No row matches";
  }

  function filter() {
    const simple = (text) => text.toLowerCase().replaceAll(",", "");
    const words = simple(search?.value ?? "").split(" ").filter(Boolean);
    if (words.length) lines ??= columns[0].map((_, row) => simple(columns.map((cells) => cells[row]).join(" ")));
    found = order.filter((row) => words.every((word) => lines[row].includes(word)));
    first = 0;
    show();
  }

  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keys = sortKeys(columns[column], heading.className === "number");
      order.sort((a, b) => isNaN(keys[a]) - isNaN(keys[b]) || sign * (keys[a] - keys[b]) || 0);
      filter();
    }));
  search?.addEventListener("input", filter);
  for (const button of listing.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      const next = first + pageRows * Number(button.dataset.step);
      if (next >= 0 && next < found.length) first = next;
      show();
    });
  }
  listing.dataset.ready = "";
}

document.querySelectorAll(".listing").forEach(enliven);
