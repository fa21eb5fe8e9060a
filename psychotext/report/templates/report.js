const table = document.getElementById("item-table");
const body = table.tBodies[0];
const rows = Array.from(body.rows);
const headings = Array.from(table.tHead.rows[0].cells);
const collator = new Intl.Collator(undefined, { numeric: true });

document.getElementById("filter").addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const row of rows) {
    const text = `${row.firstElementChild.textContent} ${row.lastElementChild.textContent}`;
    row.hidden = !text.toLowerCase().includes(wanted);
  }
});

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const isText = heading.classList.contains("text");
    const keyed = rows.map((row) => {
      const text = row.cells[column].textContent;
      const key = isText ? text : parseFloat(text.replaceAll(",", ""));
      return { row, key, blank: isText ? text === "" : Number.isNaN(key) };
    });
    // Blanks go last in either direction.
    keyed.sort((x, y) => x.blank - y.blank || sign * (isText ? collator.compare(x.key, y.key) : x.key - y.key) || 0);
    for (const { row } of keyed) body.append(row);
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  });
});
