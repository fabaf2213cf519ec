import { spawn } from "node:child_process"
import { mkdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { folderWith, root } from "../../support/files.ts"
import { eventually } from "../../support/server.ts"

/** A program that runs for the scope. */
export const program = Effect.fnUntraced(function* (command, args, ready) {
  const child = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(command, args)),
    (started) => Effect.sync(() => started.kill("SIGKILL"))
  )
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data))
  yield* eventually(() => ready.test(output) || child.exitCode !== null)
  if (child.exitCode !== null) throw new Error(`${command} exited with: ${output}`)
  return { child, output: () => output }
})

const modules = `
  res_timing_timerfd res_pjproject res_sorcery_config res_sorcery_memory res_sorcery_astdb res_pjsip res_pjsip_session
  res_pjsip_sdp_rtp res_pjsip_pubsub res_pjsip_caller_id res_pjsip_endpoint_identifier_ip res_rtp_asterisk
  res_http_websocket res_websocket_client res_stasis res_stasis_answer res_stasis_playback res_stasis_recording
  res_stasis_snoop res_ari res_ari_model res_ari_channels res_ari_asterisk chan_pjsip chan_websocket codec_ulaw
  codec_resample bridge_simple pbx_config app_dial app_stack app_exec app_amd app_waitforsilence app_playtones
  app_playback codec_gsm format_gsm app_senddtmf
  func_callerid func_channel func_cut func_global func_logic func_strings`

/** The files that the manual gives, each under a heading that names it. */
const fromManual = () => {
  const manual = readFileSync(join(root, "docs/phone-carriers.md"), "utf8")
  return Object.fromEntries(
    [...manual.matchAll(/```ini\n; (\w+\.conf)\n([^`]*)```/g)].map(([, name, text]) => [name, text])
  )
}

export const environment = { ASTERISK_URL: "http://127.0.0.1:8088/ari", ASTERISK_PASSWORD: "CHANGE-ME" }

/** Asterisk as the manual sets it up, with a trunk that leads to the phone on `trunkPort`. */
export const asterisk = Effect.fnUntraced(function* (trunkPort) {
  const unpacked = join(process.env.ASTERISK_FOLDER, "root")
  const libraries = join(unpacked, "usr/lib/x86_64-linux-gnu")
  const own = yield* folderWith()
  const writable = ["db", "key", "spool", "run", "log"].map((name) => {
    mkdirSync(join(own, name))
    return `ast${name}dir => ${join(own, name)}`
  })
  const manual = fromManual()
  const etc = yield* folderWith({
    ...manual,
    "pjsip.conf": manual["pjsip.conf"]
      .replace("sip:sip.example.com", `sip:127.0.0.1:${trunkPort}`)
      .replace("match = sip.example.com", "match = 127.0.0.1")
      .replace("0.0.0.0", "127.0.0.1")
      .replace("direct_media = no", "$&\nmedia_address = 127.0.0.1\nbind_rtp_to_media_address = yes"),
    "duplex.conf": readFileSync(join(root, "examples/asterisk/duplex.conf")),
    "modules.conf": ["[modules]", "autoload = no", ...modules.match(/\w+/g).map((name) => `load = ${name}.so`)].join(
      "\n"
    ),
    "logger.conf": "[logfiles]\nconsole => notice,warning,error,verbose(3)\n",
    "indications.conf":
      "[general]\ncountry = us\n[us]\ndescription = US\nringcadence = 2000,4000\nring = 440+480/2000,0/4000\n",
    "amd.conf": "[general]\n"
  })
  const settings = yield* folderWith({
    "asterisk.conf": [
      "[directories]",
      `astetcdir => ${etc}`,
      `astmoddir => ${libraries}/asterisk/modules`,
      `astdatadir => ${unpacked}/usr/share/asterisk`,
      `astvarlibdir => ${unpacked}/var/lib/asterisk`,
      ...writable,
      "[options]",
      // Debian links this voice to "en" only when it installs the package.
      "defaultlanguage = en_US_f_Allison"
    ].join("\n")
  })
  const args = ["--library-path", `${libraries}:${libraries}/..`, `${unpacked}/usr/sbin/asterisk`]
  return yield* program(
    `${libraries}/ld-linux-x86-64.so.2`,
    [...args, "-f", "-n", "-vvv", "-C", join(settings, "asterisk.conf")],
    /Asterisk Ready/
  )
})
