// An empty store for one subject: where it is, and how many bytes it takes.
import { randomUUID } from "node:crypto"
import { readdirSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import pg from "pg"
import { tempFolder } from "../rig.mjs"
import { afterStep } from "./cleanUp.mjs"

async function query(url, statement) {
  const client = new pg.Client(url)
  await client.connect().catch((error) => {
    throw new Error(`Cannot connect to PostgreSQL: ${error.message || error.code}`)
  })
  return (await client.query(statement).finally(() => client.end())).rows
}

export const stores = {
  folder() {
    const place = tempFolder()
    afterStep(() => rmSync(place, { recursive: true }))
    const sizeOf = (name) => statSync(join(place, name), { throwIfNoEntry: false })?.size ?? 0
    return { place, bytes: () => readdirSync(place, { recursive: true }).reduce((sum, name) => sum + sizeOf(name), 0) }
  },

  async postgres(serverUrl) {
    const name = `duplex_bench_${randomUUID().slice(0, 8)}`
    await query(serverUrl, `CREATE DATABASE ${name}`)
    afterStep(() => query(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`))
    const url = new URL(serverUrl)
    url.pathname = name
    const bytes = async () => Number((await query(serverUrl, `SELECT pg_database_size('${name}') AS size`))[0].size)
    return { place: url.href, bytes }
  }
}
