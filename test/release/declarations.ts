import { readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { root } from "../support/files.ts"

const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

/** A member whose name starts with `~` is not public. The list keeps the three that it had in 0.1.0. */
const privateMember = /^( +)(readonly )?"~(?!start"|startTask"|prepare")\w+"\??:.*\n(\1[ })].*\n)*/gm

/** The compiler starts each top-level statement, and nothing else but a closing bracket, in the first column. */
const statementsOf = (file) =>
  readFileSync(file, "utf8")
    .replace(/^ *\/\*\*[^]*?\*\/\n/gm, "")
    .replace(privateMember, "")
    .trim()
    .split(/\n(?=[a-z])/)

const nameOf = (statement) =>
  /^(?:export )?(?:declare )?(?:const|class|interface|type|function) (\w+)/.exec(statement)?.[1]

const resolve = (from, specifier) =>
  specifier.startsWith(".")
    ? join(dirname(from), specifier.replace(/\.[jt]s$/, ".d.ts"))
    : specifier.startsWith("#")
      ? join(root, "dist", `${specifier.slice(1).replace("/", "/src/internal/").replace(/^\w+$/, "$&/src/index")}.d.ts`)
      : undefined

/** Every declaration that a user can reach from the built package's entry points, without comments or paths. */
export const publicDeclarations = () => {
  const reached = new Map()

  const visit = (file, name) => {
    const statements = statementsOf(file)
    const kept = reached.get(file) ?? reached.set(file, new Set()).get(file)
    for (const statement of statements) {
      const isWanted = name === undefined ? /^export (?!\{\};)/.test(statement) : nameOf(statement) === name
      if (!isWanted || kept.has(statement)) continue
      kept.add(statement)
      const words = new Set(statement.match(/\w+/g))
      for (const local of statements.map(nameOf)) if (words.has(local)) visit(file, local)
      for (const link of [statement, ...statements.filter((each) => each.startsWith("import "))]) {
        const [, names, specifier] = /^(?:import|export) (?:type )?(?:\{(.*)\}|\*.*) from "(.*)"/.exec(link) ?? []
        const target = specifier && resolve(file, specifier)
        if (target && names === undefined && link === statement) visit(target)
        for (const each of (target && names?.match(/\w+/g)) || []) if (words.has(each)) visit(target, each)
      }
      for (const [, specifier, each] of statement.matchAll(/import\("([.#].*?)"\)\.(\w+)/g)) {
        visit(resolve(file, specifier), each)
      }
    }
  }

  const entries = Object.entries(exports).filter(([, { types }]) => types !== undefined)
  for (const [, { types }] of entries) visit(join(root, types))
  // A public module is named by its namespace. What it reaches in `internal` folders is listed with its package.
  const sections = new Map()
  for (const [file, kept] of reached) {
    const [, name, module] = /^(\w+)\/src\/(.*)\.d\.ts$/.exec(relative(join(root, "dist"), file))
    const title = module.startsWith("internal/") ? `${name}: reached from its public types` : `${name}: ${module}`
    const statements = statementsOf(file)
      .filter((each) => kept.has(each))
      .map((each) => each.replace(/"(\.\/internal\/|\.\.\/|#).*?"/g, '"…"'))
    sections.set(title, [...(sections.get(title) ?? []), ...statements])
  }
  const inOrder = (a, b) => (a < b ? -1 : 1)
  return [
    ...entries.map(([subpath]) => `// effect-duplex${subpath.slice(1)}`),
    ...[...sections.keys()]
      .toSorted(inOrder)
      .filter((title) => sections.get(title).length > 0)
      .flatMap((title) => {
        const statements = sections.get(title)
        return [`\n// ${title}`, ...(title.endsWith("public types") ? statements.toSorted(inOrder) : statements)]
      }),
    ""
  ].join("\n")
}
