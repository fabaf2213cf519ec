import { once } from "node:events"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { basename, join } from "node:path"
import { buffer } from "node:stream/consumers"
import { Effect, Redacted } from "effect"

/** As much of S3 as the store uses, over a folder, for the scope. It gives the bucket's options. */
export const folderBucket = Effect.fnUntraced(function* (folder) {
  const server = createServer(async (request, response) => {
    const path = join(folder, basename(request.url))
    if (request.method === "PUT") writeFileSync(path, await buffer(request))
    if (request.method === "DELETE") rmSync(path, { force: true })
    if (request.method !== "GET") return response.end()
    if (!existsSync(path)) return response.writeHead(404).end("<Code>NoSuchKey</Code>")
    const [from, to] = request.headers.range.match(/\d+/g).map(Number)
    response.writeHead(206).end(readFileSync(path).subarray(from, to + 1))
  })
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () => Effect.sync(() => server.close().closeAllConnections())
  )
  return { url: `http://127.0.0.1:${server.address().port}`, accessKeyId: "a", secretAccessKey: Redacted.make("b") }
})
