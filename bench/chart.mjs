const colours = ["#667085", "#1d4ed8", "#15803d", "#c2410c", "#7e22ce"]

/** Latency against sessions, as SVG, on two logarithmic scales. */
export function chart(series, limitMs) {
  const x = (sessions) => Math.round(70 + 98 * Math.log2(sessions / 25))
  const y = (ms) => Math.round(320 - 75 * Math.log10(Math.min(Math.max(ms, 0.3), 3000) / 0.3))
  const text = (left, top, words, more = "") => `<text x="${left}" y="${top}" ${more}>${words}</text>`
  const rule = (ms, more) => `<path d="M60 ${y(ms)}H570" ${more}/>${text(52, y(ms) + 4, ms, 'text-anchor="end"')}`
  const lines = series.flatMap(({ name, points }, index) => [
    `<polyline points="${points.map(({ ms, sessions }) => `${x(sessions)},${y(ms)}`).join(" ")}" fill="none" stroke="${colours[index]}" stroke-width="2.5"/>`,
    ...points.map(({ ms, sessions }) => `<circle cx="${x(sessions)}" cy="${y(ms)}" r="3.5" fill="${colours[index]}"/>`),
    text(585, 40 + 22 * index, name, `fill="${colours[index]}" font-weight="bold"`)
  ])
  return [
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 370" font-family="sans-serif" font-size="13">',
    '<rect width="740" height="370" fill="white"/>',
    text(10, 18, "output latency p99, ms"),
    text(315, 362, "sessions in one process", 'text-anchor="middle"'),
    ...[1, 10, 100, 1000].map((ms) => rule(ms, 'stroke="#e4e7ec"')),
    rule(limitMs, 'stroke="#b42318" stroke-dasharray="5 4"'),
    ...[25, 50, 100, 200, 400, 800].map((sessions) => text(x(sessions), 340, sessions, 'text-anchor="middle"')),
    ...lines,
    "</svg>\n"
  ].join("\n")
}
