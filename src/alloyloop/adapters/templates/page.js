for (const figure of document.querySelectorAll("figure")) {
  const plot = figure.querySelector(".plot");
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const image = { format: "svg", filename: plot.getAttribute("aria-label") };
  // The toolbar has a button that uploads the figure, so it stays off. Drag zooms; double-click resets.
  Plotly.newPlot(plot, data, layout, { responsive: true, displayModeBar: false });
  figure.querySelector(".save").onclick = () => Plotly.downloadImage(plot, image);
}
