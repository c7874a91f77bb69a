// Searching, sorting and naming a plot's points. The page is whole without it.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const search = document.getElementById("search");

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const isWanted = (word) => word.toLowerCase().includes(wanted);
  const rows = all(".words tbody tr");
  for (const row of rows) row.hidden = !isWanted(row.cells[0].textContent);
  for (const part of all("[data-subject]")) part.hidden = !isWanted(part.dataset.subject);
  for (const point of all("[data-word]")) point.classList.toggle("found", !!wanted && isWanted(point.dataset.word));
  const tables = new Set(rows.filter((row) => !row.hidden).map((row) => row.closest(".words").getAttribute("aria-label")));
  const answer = tables.size ? `Found in: ${[...tables].join("; ")}.` : `No word matches “${search.value.trim()}”.`;
  document.getElementById("matches").textContent = wanted ? answer : "";
}
if (document.querySelector(".words")) {
  document.querySelector(".controls").hidden = false;
  search.addEventListener("input", filter);
  // After Back, the browser refills the box once the page has been shown, and fires no event.
  addEventListener("pageshow", () => setTimeout(filter));
}

for (const heading of all(".words thead th")) {
  // The words stay outside the button, or a header that is repeated in print would come out blank.
  const button = document.createElement("button");
  button.setAttribute("aria-label", `Sort by ${heading.textContent}`);
  heading.append(button);
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of all("th", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const cell = (row) => row.cells[heading.cellIndex].textContent.replaceAll(",", "");
    const compare = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b);
    table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => sign * compare(cell(a), cell(b))));
  });
}

for (const plot of all(".plot svg")) {
  const place = (point) => point.transform.baseVal[0].matrix;
  const points = all("[data-word]", plot).sort((a, b) => place(b).e - place(a).e);
  let current = -1;
  const name = (chosen) => {
    for (const point of points) point.classList.toggle("current", chosen.includes(point));
    plot.nextElementSibling.textContent = chosen.map((point) => point.textContent).join("; ");
  };
  // Markers overlap, so the nearest centre counts, with any others that stand on it.
  const nameNearest = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    const distances = points.map((point) => Math.hypot(place(point).e - x, place(point).f - y));
    const least = Math.min(...distances, 15);
    name(points.filter((_, index) => distances[index] === least));
  };
  for (const kind of ["pointermove", "pointerdown"]) plot.addEventListener(kind, nameNearest);
  plot.tabIndex = 0;
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: 1, ArrowDown: 1, ArrowRight: -1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    current = current < 0 ? 0 : (current + step + points.length) % points.length;
    name([points[current]]);
  });
}
