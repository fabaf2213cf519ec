// The command line. Whatever cannot be run is refused here, before anything starts.
import { existsSync, readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"
import * as browser from "./callers/browser.mjs"
import * as twilio from "./callers/twilio.mjs"
import { Gemini } from "./vendors/gemini.mjs"
import { OpenAi } from "./vendors/openAi.mjs"

const callers = { twilio, browser }
const vendors = { openai: OpenAi, gemini: Gemini }
const peers = {
  relay: { script: "relay.mjs", flags: [], canStore: true },
  "relay-gathering": { script: "relay.mjs", flags: ["--gather"], canStore: true },
  "openai-agents": { script: "openAiAgents.mjs", flags: [], canStore: false }
}

function choose(flag, table, name) {
  if (Object.hasOwn(table, name)) return table[name]
  throw new Error(`--${flag} takes ${Object.keys(table).join(" or ")}`)
}

function wholeNumber(flag, text, least) {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text)
  throw new Error(`--${flag} takes a whole number, from ${least}`)
}

function commandOf(checkout) {
  const manifest = join(checkout, "package.json")
  const bin = existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).bin?.duplex
  if (bin && existsSync(join(checkout, bin))) return resolve(checkout, bin)
  throw new Error(`${checkout} is neither a built checkout nor one of ${Object.keys(peers).join(", ")}`)
}

function subjectOf(name, { hasPeers, postgres }) {
  const [, what, store, isPrivate] = /^(.*?)(?:\+(folder|postgres))?(\+private)?$/.exec(name)
  if (store === "postgres" && postgres === undefined) throw new Error(`${name} needs --postgres URL`)
  if (!Object.hasOwn(peers, what)) {
    return { name, store: store ?? "folder", isPrivate, checkout: resolve(what), duplex: commandOf(what) }
  }
  if (isPrivate) throw new Error(`${what} takes no +private`)
  if (!hasPeers) throw new Error(`${what} runs only with --caller twilio and --vendor openai`)
  if (store !== undefined && !peers[what].canStore) throw new Error(`${what} keeps no log, so it takes no +${store}`)
  return { name, store, peer: peers[what] }
}

function usualSubjects({ hasPeers, postgres }) {
  const stores = postgres === undefined ? ["folder"] : ["folder", "postgres"]
  return [...(hasPeers ? [`relay+${stores.at(-1)}`, "openai-agents"] : []), ...stores.map((store) => `.+${store}`)]
}

export function readOptions() {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: {
      calls: { type: "string", multiple: true, default: ["30"] },
      caller: { type: "string", default: "twilio" },
      vendor: { type: "string", default: "openai" },
      warmup: { type: "string", default: "24" },
      seconds: { type: "string", default: "24" },
      postgres: { type: "string" },
      profile: { type: "string" }
    }
  })
  const [caller, Vendor] = [choose("caller", callers, values.caller), choose("vendor", vendors, values.vendor)]
  const { postgres, profile } = values
  if (postgres !== undefined && !/^postgres(ql)?:\/\//.test(postgres)) {
    throw new Error("--postgres takes a postgres:// URL")
  }
  const setting = { hasPeers: caller === twilio && Vendor === OpenAi, postgres }
  const subjects = (positionals.length > 0 ? positionals : usualSubjects(setting)).map((name) =>
    subjectOf(name, setting)
  )
  const steps = values.calls.flatMap((list) => list.split(",")).map((text) => wholeNumber("calls", text, 1))
  if (steps.length > 1 && subjects.length > 1) throw new Error("Subjects share a core, so name one for several steps")
  return {
    caller,
    Vendor,
    subjects,
    postgres,
    profile: profile && resolve(profile),
    steps: steps.toSorted((a, b) => a - b),
    warmup: wholeNumber("warmup", values.warmup, 0),
    seconds: wholeNumber("seconds", values.seconds, 1)
  }
}
