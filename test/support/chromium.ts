import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { Effect } from "effect"
import { chromium } from "playwright-core"

const executable = () => {
  const found =
    process.env.CHROMIUM ??
    process.env.PATH.split(delimiter)
      .map((folder) => join(folder, "chromium"))
      .find(existsSync)
  if (found === undefined) throw new Error("chromium is not on PATH, and CHROMIUM does not name it")
  return found
}

/** A page in Chromium, whose microphone plays a WAV file once. With none, the microphone is denied. */
export const openPage = Effect.fnUntraced(function* (microphone, options) {
  const args = [
    ..."quic background-networking component-update sync gpu".split(" ").map((feature) => `--disable-${feature}`),
    "--use-fake-device-for-media-stream=device-count=2",
    "--allow-loopback-in-peer-connection",
    // With mDNS names, the browser would announce itself to the local network.
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    ...(microphone === undefined
      ? ["--deny-permission-prompts"]
      : ["--use-fake-ui-for-media-stream", `--use-file-for-fake-audio-capture=${microphone}%noloop`])
  ]
  const browser = yield* Effect.acquireRelease(
    Effect.promise(() => chromium.launch({ executablePath: executable(), args })),
    (launched) => Effect.promise(() => launched.close())
  )
  const page = yield* Effect.promise(() => browser.newContext(options).then((context) => context.newPage()))
  const problems = []
  page.on("pageerror", (error) => problems.push(error.message))
  return { page, problems }
})
