const table = document.getElementById("item-table");
const body = table.tBodies[0];
const headings = Array.from(table.tHead.rows[0].cells);
const isText = headings.map((heading) => heading.classList.contains("text"));
const filter = document.getElementById("filter");
const more = document.getElementById("more");
const collator = new Intl.Collator(undefined, { numeric: true });

// A browser lays out a thousand rows at once, but not thirty thousand.
const step = body.rows.length;
let rows = Array.from(body.rows, (row) => Array.from(row.cells, (cell) => cell.textContent))
  .concat(JSON.parse(document.getElementById("more-items").textContent));

function rowElement(cells) {
  const row = document.createElement("tr");
  if (cells.at(-1)) row.className = "flagged";
  cells.forEach((text, column) => {
    Object.assign(row.insertCell(), { textContent: text, className: isText[column] ? "text" : "" });
  });
  return row;
}

function show(count) {
  const wanted = filter.value.trim().toLowerCase();
  const matches = rows.filter((cells) => `${cells[0]} ${cells.at(-1)}`.toLowerCase().includes(wanted));
  body.replaceChildren(...matches.slice(0, count).map(rowElement));
  const [shown, found] = [body.rows.length, matches.length].map((n) => n.toLocaleString("en"));
  document.getElementById("shown").textContent = `Showing ${shown} of ${found}${wanted ? " that match" : ""}.`;
  document.getElementById("paging").hidden = !wanted && rows.length <= step;
  more.hidden = matches.length <= count;
}

filter.addEventListener("input", () => show(step));
more.addEventListener("click", () => show(body.rows.length + step));

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = isText[column] ? collator.compare : (x, y) => x - y;
    const keyed = rows.map((cells) => {
      const key = isText[column] ? cells[column] : parseFloat(cells[column].replaceAll(",", ""));
      return { cells, key, blank: key === "" || Number.isNaN(key) };
    });
    // Blanks go last in either direction.
    rows = keyed.sort((x, y) => x.blank - y.blank || sign * compare(x.key, y.key) || 0).map(({ cells }) => cells);
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    show(step);
  });
});

// On paper nothing can be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
