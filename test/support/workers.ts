import { Effect } from "effect"
import { folderWith } from "./files.ts"
import { dial, eventually, http, serve } from "./server.ts"

/** Its calls' metadata says which process has them, and its hook prints each call that it runs for. */
const agent = `
export default {
  forCall({ parameters }) {
    if (parameters.fail) throw new Error("No such customer")
    return { metadata: { pid: process.pid } }
  },
  afterCall: { name: "print", run: ({ sessionId }) => console.log("after", sessionId) }
}`

export const isRunning = (pid) => {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** `duplex serve --workers 2`. It gives each connection to the worker with fewer calls. */
export const withWorkers = Effect.fnUntraced(function* (flags = [], { env, source = agent } = {}) {
  const cwd = yield* folderWith({ "agent.mjs": source })
  const server = yield* serve(["--workers", "2", "--agent", "agent.mjs", ...flags], { cwd, env })
  const headers = env?.DUPLEX_TOKEN && { authorization: `Bearer ${env.DUPLEX_TOKEN}` }
  const ask = (path, options) => http(server.url + path, { headers, ...options })
  const log = (id) => Effect.map(ask(`api/calls/${id}/events?limit=5000`), (response) => response.json().events ?? [])

  const open = Effect.fnUntraced(function* (frame, { query = "", from } = {}) {
    const client = yield* dial(`${server.url}voice${query}`, {
      headers: { ...headers, ...(from && { "x-forwarded-for": from }) }
    })
    client.send(frame)
    const first = yield* eventually(() => client.frames.find(({ type }) => type !== "event"))
    return { ...client, ...first }
  })
  const pidOf = (id) => eventually(Effect.map(log(id), ([first]) => first?.metadata.pid))

  return {
    ...server,
    cwd,
    ask,
    log,
    open,
    pidOf,
    call: Effect.fnUntraced(function* (options) {
      const client = yield* open({ type: "start", resumable: true }, options)
      return { ...client, pid: client.sessionId && (yield* pidOf(client.sessionId)) }
    }),
    resume: ({ resumeToken, sessionId }) => open({ type: "resume", sessionId, resumeToken }),
    metric: (name) => Effect.map(ask("metrics"), ({ text }) => Number(new RegExp(`^${name} (.*)`, "m").exec(text)?.[1]))
  }
})

/** Types a message, and waits for the agent's speech. */
export const talk = Effect.fnUntraced(function* (client) {
  if (client.type !== "started") return yield* Effect.die(client.message)
  const before = client.frames.length
  client.send({ type: "text", text: "Hello" })
  yield* eventually(() => client.frames.slice(before).some((frame) => frame.pcm?.length > 0))
})
