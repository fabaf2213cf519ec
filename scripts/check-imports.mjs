// Checks that packages, and the folders inside the harness, import in one direction, and that the portable ones stay free of Node.
// Usage: node scripts/check-imports.mjs [packages folder]
import { readdirSync, readFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { dirname, join, relative, sep } from "node:path"

/** A package may import only from the rows above its own. */
const rows = [
  ["common"],
  ["protocol"],
  ["audio"],
  ["history"],
  ["redaction"],
  ["harness"],
  ["encryption"],
  ["stores"],
  ["agent"],
  ["ai", "providers"],
  ["bridge", "replay", "cascade", "speech"],
  ["phone"],
  ["testkit", "cluster"],
  ["browser", "evals"],
  ["node", "local", "workers", "react"],
  ["console"],
  ["server"],
  ["cli"]
]
/** The same for the folders of `harness/src/internal`. */
const folders = ["base", "state", "telemetry", "privacy", "journal", "link", "media", "tools", "session"]

/** What other packages may take from each one's `internal` folder. All of `common` is for sharing. */
const shared = {
  protocol: "capabilities checks hostStreams numbers parts samples",
  audio: "byteQueue converter core keyTones level pacer speex time wavHeader",
  history:
    "audible callerClock deadAir endings failed fragments frames gaps gapText heardText latencyMeter milestones phoneCaller playout projector publishedPrices search/facts search/fields search/marks search/model search/paging search/party toolCalls usage",
  redaction: "apply cards/find cards/numbers cuts json metadata record spelt wordless",
  harness:
    "base/alarm base/hookStart base/limits base/sockets link/providerEvents session/sweepAbandoned state/SessionState tools/statusNote",
  encryption: "copies keys store",
  stores:
    "address filters jsonl/lock jsonl/room jsonl/stamps remoteCalls retention/copies retention/onEach retention/options sql/claims sql/connections sql/errors sql/schema",
  providers: "attachedCall endpoint failures history realtime/errors realtime/frames secrets tools/fittedTools wire",
  bridge: "calls host markedPlayout nativeWire server wire workers",
  phone: "dialsFor keysMessage",
  evals: "definition fromRecording results wording",
  replay: "caller frames lines microphone recordedTools rerun sideBySide stereo survey timeline track wav",
  cascade: "history",
  speech: "audioApi",
  browser: "channelFrames player",
  node: "admission origin requestSpan",
  console: "responses startFailures",
  server: "agentServices v8 workers/primary workers/worker"
}

/** These build on the harness as a user would, so its public names have to be enough. */
const publicOnly = new Set(["agent", "bridge", "phone", "evals", "console", "server", "cli"])

/** Carriers are written as a user's would be: on public names, and each other's parts. */
const isCarrier = (file) =>
  /^(phone\/src\/(\w+Carrier\.ts|internal\/carriers\/)|testkit\/src\/(FakeCarrier|internal\/fakeCall)\.ts)/.test(
    pathOf(file)
  )

const mayUseNode = new Set(["node", "local", "console", "server", "cli"])

const root = process.argv[2] ?? "packages"
const pathOf = (file) => relative(root, file).replaceAll(sep, "/")
const rowOf = (name) => rows.findIndex((row) => row.includes(name))
const packageOf = (file) => relative(root, file).split(sep)[0]

const folderOf = (file) => /^harness\/src\/internal\/([^/]+)/.exec(pathOf(file))?.[1]

function problem(file, specifier) {
  const own = packageOf(file)
  const folder = folderOf(file)
  if (folder === "state" && specifier === "effect") return "is not for the state, which is pure"
  if (isCarrier(file)) {
    const target = join(dirname(file), specifier)
    const isPrivate = specifier.startsWith(".") && pathOf(target).includes("/internal/") && !isCarrier(target)
    if (isPrivate || specifier.startsWith("#")) return "is not public, as all that a carrier uses must be"
  }
  if (specifier.startsWith(".")) {
    const target = join(dirname(file), specifier)
    if (packageOf(target) !== own) return "crosses packages by a relative path"
    const isBelow = folder !== undefined && folders.indexOf(folderOf(target)) > folders.indexOf(folder)
    return isBelow ? `is not above ${folder}` : undefined
  }
  if (isBuiltin(specifier) || /^(ws$|@effect\/platform-node)/.test(specifier)) {
    return mayUseNode.has(own) ? undefined : "needs Node"
  }
  const target = specifier === "effect-duplex" ? "agent" : /^(?:effect-duplex\/|#)([a-z]+)(?:\/|$)/.exec(specifier)?.[1]
  if (target === undefined) return undefined
  if (rowOf(target) < 0 || rowOf(target) >= rowOf(own)) return `is not above ${own}`
  const inside = /^#[a-z]+\/(.*)/.exec(specifier)?.[1]
  if (inside !== undefined && target === "harness" && publicOnly.has(own)) return "is not public"
  const isShared = inside === undefined || target === "common" || shared[target]?.split(" ").includes(inside)
  return isShared ? undefined : `is not among what ${target} shares`
}

const sources = new Map(
  readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => [join(root, name), readFileSync(join(root, name), "utf8")])
)

const importsOf = (file) =>
  [...(sources.get(file) ?? "").matchAll(/(?:\bfrom |\bimport ?\(?)["']([^"']+)["']/g)].map(
    ([, specifier]) => specifier
  )

/** A chain of imports, of types too, that leads from a file back to it. */
function circleFrom(start, file = start, seen = new Set()) {
  for (const specifier of importsOf(file).filter((each) => each.startsWith("."))) {
    const next = join(dirname(file), specifier)
    if (next === start) return [file]
    const rest = seen.has(next) ? undefined : circleFrom(start, next, seen.add(next))
    if (rest !== undefined) return [file, ...rest]
  }
  return undefined
}

const problems = [...sources].flatMap(([file, text]) => {
  const own = packageOf(file)
  if (rowOf(own) < 0) return [`${file}: its package has no row in check-imports.mjs`]
  if (!folders.includes(folderOf(file) ?? "base")) return [`${file}: its folder has no place in check-imports.mjs`]
  const circle = own === "harness" && folderOf(file) === undefined ? circleFrom(file) : undefined
  return [
    ...importsOf(file).flatMap((specifier) => {
      const found = problem(file, specifier)
      return found ? [`${file}: "${specifier}" ${found}`] : []
    }),
    ...(circle === undefined ? [] : [`${file}: it is in a circle: ${circle.slice(1).join(", ")}`]),
    ...(own !== "harness" && /\["~(parts|start|startTask)"\]/.test(text)
      ? [`${file}: it uses a member that is not public`]
      : []),
    ...((own === "phone" || isCarrier(file)) && /"~\w/.test(text)
      ? [`${file}: it has a member that is not public`]
      : [])
  ]
})

for (const line of problems) console.error(line)
process.exitCode = problems.length > 0 ? 1 : 0
