import { once } from "node:events"
import { afterStep } from "./cleanUp.mjs"

/** Serves on a free port of this machine until the step ends, and gives the address. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening")
  afterStep(() => void server.close())
  return `127.0.0.1:${server.address().port}`
}
