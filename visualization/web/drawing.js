// The methods that panel.html and inspector.html need, wherever they stand.
across(share) { return +(52 + 338 * share).toFixed(1); },
up(share) { return +(184 - 178 * share).toFixed(1); },
points(curve, values) { return values.map((y, i) => (y === null || curve.x[i] === null ? null : [this.across(curve.x[i]), this.up(y)])); },
line(curve) { return this.points(curve, curve.y).map((point, i, all) => (point ? (all[i - 1] ? "L" : "M") + point : "")).join(""); },
band(curve) {
  const corners = [...this.points(curve, curve.low), ...this.points(curve, curve.high).reverse()].filter(Boolean);
  return corners.length ? `M${corners.join("L")}z` : "";
},
whiskers(curve) {
  const tops = this.points(curve, curve.high);
  return this.points(curve, curve.low).map((foot, i) => (foot && tops[i] ? `M${foot}L${tops[i]}` : "")).join("");
},
dashes(curve) { return { "--": "6 4", ":": "2 3" }[curve.line]; },
marker(kind, x, y) {
  const shapes = { o: "m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0 -6.6 0", s: "m-3 -3h6v6h-6z", "^": "m0 -4.2l4 7h-8z", D: "m0 -4l4 4l-4 4l-4 -4z" };
  return shapes[kind] ? `M${x} ${y}${shapes[kind]}` : "";
},
markers(curve) { return this.points(curve, curve.y).map((point) => (point ? this.marker(curve.marker, ...point) : "")).join(""); },
found(rows) { return rows.filter((row) => row.join(" ").toLowerCase().includes(this.search.trim().toLowerCase())); },
