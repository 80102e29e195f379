for (const figure of document.querySelectorAll("figure")) {
  const plot = figure.querySelector(".plot");
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const image = { format: "svg", filename: plot.getAttribute("aria-label") };
  // The toolbar has a button that uploads the figure, so it stays off. Drag zooms; double-click resets.
  const draw = () => Plotly.newPlot(plot, data, layout, { responsive: true, displayModeBar: false });
  // There may be many libraries, so the maps of each wait until it is opened.
  const closed = figure.closest("details.long:not([open])");
  if (closed) closed.addEventListener("toggle", draw, { once: true });
  else draw();
  figure.querySelector(".save").onclick = () => Plotly.downloadImage(plot, image);
}

for (const heading of document.querySelectorAll("th")) {
  heading.onclick = () => {
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const order = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      if (a.dataset.value && b.dataset.value) return sign * (a.dataset.value - b.dataset.value);
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  };
}
