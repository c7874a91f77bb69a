// Searching, sorting and naming a plot's points. The page is whole without it.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const compare = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b);
const [search, order, findings, matches] = ["search", "order", "findings", "matches"].map((id) =>
  document.getElementById(id),
);
document.querySelector(".controls").hidden = false;

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const isWanted = (word) => word.toLowerCase().includes(wanted);
  const rows = all(".sortable tbody tr");
  for (const finding of findings.children) finding.hidden = !isWanted(finding.dataset.subject);
  for (const row of rows) row.hidden = !isWanted(row.cells[0].textContent);
  for (const point of all("[data-word]")) point.classList.toggle("found", !!wanted && isWanted(point.dataset.word));
  const [inFindings, inTables] = [[...findings.children], rows].map((some) => some.filter((one) => !one.hidden).length);
  const counts = `Matching findings: ${inFindings}. Matching rows in the tables of words: ${inTables}.`;
  matches.textContent = !wanted ? "" : inFindings + inTables ? counts : `No word matches “${search.value.trim()}”.`;
}

function sortFindings() {
  findings.append(...[...findings.children].sort((a, b) => compare(a.dataset[order.value], b.dataset[order.value])));
}

search.addEventListener("input", filter);
order.addEventListener("change", sortFindings);
// After Back, the browser refills the controls once the page has been shown, and fires no event.
addEventListener("pageshow", () => setTimeout(() => [filter, sortFindings].forEach((apply) => apply())));

for (const heading of all(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of all("th", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const cell = (row) => row.cells[heading.cellIndex].textContent;
    table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => sign * compare(cell(a), cell(b))));
  });
}

for (const point of all("[data-word]")) {
  point.addEventListener("pointerenter", () => {
    point.closest("figure").querySelector("figcaption").textContent = point.textContent;
  });
}

// For browsers whose style sheets cannot open a <details>.
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
