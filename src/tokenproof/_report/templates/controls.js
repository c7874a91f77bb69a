// Searching and sorting. The page is whole without it.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const compare = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b);
const search = document.getElementById("search");
const findings = document.getElementById("findings");
document.querySelector(".controls").hidden = false;

search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  const keep = (element, ...texts) => {
    element.hidden = !texts.some((text) => text.toLowerCase().includes(wanted));
  };
  for (const one of findings.children) keep(one, one.dataset.subject, one.dataset.method, one.dataset.kind);
  for (const row of all(".sortable tbody tr")) keep(row, row.cells[0].textContent);
});

document.getElementById("order").addEventListener("change", ({ target: { value: key } }) => {
  findings.append(...[...findings.children].sort((a, b) => compare(a.dataset[key], b.dataset[key])));
});

for (const heading of all(".sortable th")) {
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
