"use strict";
// Names reach the page only through textContent, never as markup.

function enableSorting(table) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  const keyOf = (cell) => ("value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent);

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...body.rows].map((row) => ({ row, key: keyOf(row.cells[column]) }));
    // Empty cells go last in both directions.
    rows.sort((a, b) => (a.key === "") - (b.key === "") || sign * compare(a.key, b.key));
    body.replaceChildren();
    rows.forEach(({ row }) => body.append(row));
    table.parentElement.scrollTop = 0;
  }));
}

function enableFilter(input, table) {
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  input.addEventListener("input", () => {
    const wanted = folded(input.value.trim());
    for (const row of table.tBodies[0].rows) row.hidden = !folded(row.cells[0].textContent).includes(wanted);
  });
}

function enableReadout(map) {
  const { names, cells } = JSON.parse(document.getElementById("map-data").textContent);
  const readout = document.getElementById("readout");
  const crosshair = document.getElementById("crosshair");
  const totals = names.map(() => 0);
  for (const [label, , count] of cells) totals[label] += count;

  // A mark is a few pixels wide, so the pointer picks the nearest one.
  function show(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
    const distance = ([label, answer]) => (answer - x) ** 2 + (label - y) ** 2;
    const [label, answer, count] = cells.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best));
    const texts = [names[label], names[answer], `${count} of ${totals[label]}`];
    readout.querySelectorAll("bdi").forEach((field, index) => { field.textContent = texts[index]; });
    readout.classList.toggle("low", label < names.length / 2);
    readout.hidden = false;
    crosshair.setAttribute("d", `M-.5 ${label}h${names.length}M${answer} -.5v${names.length}`);
  }
  map.addEventListener("pointermove", show);
  map.addEventListener("pointerdown", show);
  map.addEventListener("mouseleave", () => {
    readout.hidden = true;
    crosshair.removeAttribute("d");
  });
}

function enableChoices(link) {
  const menus = [...document.querySelectorAll(".suspect select")];
  function update() {
    const rows = menus.map((menu) => menu.value).filter(Boolean);
    link.querySelector("span").textContent = rows.length;
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob(["\ufeff", link.dataset.header, ...rows], { type: "text/csv" }));
  }
  menus.forEach((menu) => menu.addEventListener("change", update));
  // A browser restores the menus of a page that is opened again, and tells no one.
  addEventListener("pageshow", update);
  update();
}

const classTable = document.getElementById("class-table");
if (classTable) {
  enableSorting(classTable);
  enableFilter(document.getElementById("class-filter"), classTable);
}
document.querySelectorAll("#map").forEach(enableReadout);
document.querySelectorAll("#save-choices").forEach(enableChoices);
