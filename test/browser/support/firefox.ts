import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { folderWith } from "../../support/files.ts"
import { eventually } from "../../support/server.ts"
import { closedUrl } from "../../node/loopback.ts"

/** A program, with all that it starts, for the scope. */
const run = Effect.fnUntraced(function* (command, args, env) {
  const child = spawn(command, args, { env, stdio: "ignore", detached: true })
  yield* Effect.promise(() => once(child, "spawn"))
  const exited = once(child, "exit")
  yield* Effect.addFinalizer(() => Effect.promise(() => (process.kill(-Number(child.pid), "SIGKILL"), exited)))
})

/** Debian's Firefox ESR at `url`, for the scope. Its fake microphone hums at 1,000 Hz. `FIREFOX` names another. */
export const openFirefox = Effect.fnUntraced(function* (url) {
  const port = Number(new URL(yield* closedUrl).port)
  const preferences = {
    "media.navigator.streams.fake": true,
    "media.navigator.permission.disabled": true,
    "media.autoplay.default": 0,
    "media.peerconnection.ice.loopback": true,
    "media.peerconnection.ice.obfuscate_host_addresses": false,
    "datareporting.policy.dataSubmissionEnabled": false,
    "browser.shell.checkDefaultBrowser": false,
    // All but loopback goes to a proxy that is not there, so the browser can call nobody else.
    "network.proxy.type": 1,
    "network.proxy.failover_direct": false,
    "network.proxy.allow_bypass": false,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": port,
    "network.proxy.socks5_remote_dns": true,
    "network.connectivity-service.enabled": false,
    "network.captive-portal-service.enabled": false
  }
  const lines = Object.entries(preferences).map((entry) => `user_pref(${JSON.stringify(entry).slice(1, -1)});\n`)
  const profile = yield* folderWith({ "user.js": lines.join("") })
  const socket = join(profile, "sound")
  const env = { PATH: process.env.PATH, HOME: profile, XDG_RUNTIME_DIR: profile, PULSE_SERVER: `unix:${socket}` }
  // Firefox runs no audio graph on a machine that has no speaker.
  const modules = ["module-null-sink", `module-native-protocol-unix auth-anonymous=1 socket=${socket}`]
  yield* run(
    "pulseaudio",
    ["-n", "--exit-idle-time=-1", "--disable-shm", ...modules.flatMap((each) => ["-L", each])],
    env
  )
  yield* eventually(() => existsSync(socket))
  yield* run(process.env.FIREFOX ?? "firefox-esr", ["--headless", "--no-remote", "--profile", profile, url], env)
})
