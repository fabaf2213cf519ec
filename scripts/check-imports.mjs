// Checks that packages import in one direction, and that the portable ones stay free of Node.
// Usage: node scripts/check-imports.mjs [packages folder]
import { readdirSync, readFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { dirname, join, relative, sep } from "node:path"

/** A package may import only from the rows above its own. */
const rows = [
  ["common"],
  ["protocol"],
  ["audio"],
  ["history"],
  ["harness"],
  ["stores", "ai"],
  ["providers"],
  ["bridge", "replay", "cascade", "speech"],
  ["testkit", "cluster"],
  ["node", "local", "workers", "browser"],
  ["console"],
  ["cli"]
]
const mayUseNode = new Set(["node", "local", "console", "cli"])

const root = process.argv[2] ?? "packages"
const rowOf = (name) => rows.findIndex((row) => row.includes(name))
const packageOf = (file) => relative(root, file).split(sep)[0]

function problem(file, specifier) {
  const own = packageOf(file)
  if (specifier.startsWith(".")) {
    return packageOf(join(dirname(file), specifier)) === own ? undefined : "crosses packages by a relative path"
  }
  if (isBuiltin(specifier) || /^(ws$|@effect\/platform-node)/.test(specifier)) {
    return mayUseNode.has(own) ? undefined : "needs Node"
  }
  const target =
    specifier === "effect-duplex" ? "harness" : /^(?:effect-duplex\/|#)([a-z]+)(?:\/|$)/.exec(specifier)?.[1]
  if (target === undefined) return undefined
  return rowOf(target) >= 0 && rowOf(target) < rowOf(own) ? undefined : `is not above ${own}`
}

const problems = readdirSync(root, { recursive: true })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => join(root, name))
  .flatMap((file) => {
    if (rowOf(packageOf(file)) < 0) return [`${file}: its package has no row in check-imports.mjs`]
    const imports = readFileSync(file, "utf8").matchAll(/(?:\bfrom |\bimport ?\(?)["']([^"']+)["']/g)
    return [...imports].flatMap(([, specifier]) => {
      const found = problem(file, specifier)
      return found ? [`${file}: "${specifier}" ${found}`] : []
    })
  })

for (const line of problems) console.error(line)
process.exitCode = problems.length > 0 ? 1 : 0
