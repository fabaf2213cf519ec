// The mock vendor's endpoint. It has TLS, as a real one does, since that is a good part of what a frame costs.
import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { createServer } from "node:https"
import { join } from "node:path"
import { WebSocketServer } from "ws"
import { tempFolder } from "../../rig.mjs"
import { listen } from "../listen.mjs"

function makeCertificate() {
  const folder = tempFolder()
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=vendor"
  execFileSync("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], {
    cwd: folder,
    stdio: "pipe"
  })
  return { key: join(folder, "key"), cert: join(folder, "cert") }
}

export async function serveVendor(Vendor, answers) {
  const { cert, key } = makeCertificate()
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) })
  let expected
  new WebSocketServer({ server }).on("connection", (ws) => {
    // A subject that connects again has lost audio, which the checks then find.
    ws.on("error", () => ws.terminate())
    if (expected === undefined) return ws.terminate()
    new Vendor(ws, { ...expected, answers }).open()
    expected = undefined
  })
  return {
    url: `wss://${await listen(server)}/v1`,
    flags: ["--provider", Vendor.provider],
    env: { NODE_EXTRA_CA_CERTS: cert, [Vendor.keyName]: "bench" },
    /** Calls are made one at a time, so the next connection is this call's. `onReady` gets it once it is set up. */
    expect: ({ down, up }, onReady) => void (expected = { down, up, onReady })
  }
}
