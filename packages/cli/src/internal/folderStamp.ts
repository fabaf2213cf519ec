import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"

export const maxEntries = 5000

const source = /\.([cm]?[jt]sx?|json|ya?ml|toml|csv|md|txt|wav)$/

/** A store may be in the folder too. */
const ofCall = /\.(jsonl|lock|notes\.json)$/

/** The size and the time of each file of code, data or sound in a folder, and in those within it. */
export const stampOf = (folder: string): { readonly files: ReadonlyMap<string, string>; readonly isWhole: boolean } => {
  const [folders, files] = [[folder], new Map<string, string>()]
  let entries = 0
  for (const each of folders) {
    for (const entry of readdirSync(each, { withFileTypes: true })) {
      if (entry.name.startsWith(".") || entry.name === "node_modules" || ofCall.test(entry.name)) continue
      if (++entries > maxEntries) return { files, isWhole: false }
      const path = join(each, entry.name)
      if (entry.isDirectory()) folders.push(path)
      const stat = source.test(entry.name) ? statSync(path, { throwIfNoEntry: false }) : undefined
      if (stat !== undefined) files.set(path, `${stat.size} ${stat.mtimeMs}`)
    }
  }
  return { files, isWhole: true }
}
