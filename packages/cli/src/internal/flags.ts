import { availableParallelism } from "node:os"
import { Config, Schema } from "effect"
import { Argument, Flag } from "effect/cli"

export const optional = <A>(flag: Flag.Flag<A>, description: string) =>
  flag.pipe(Flag.withDescription(description), Flag.withDefault(undefined))

export const text = (name: string, description: string) => optional(Flag.String(name), description)

/** The help names the default. */
export const defaulting = <A>(flag: Flag.Flag<A>, fallback: NoInfer<A> & (string | number), description: string) =>
  flag.pipe(Flag.withDescription(`${description} (default: ${fallback})`), Flag.withDefault<A>(fallback))

export const repeated = <A>(flag: Flag.Flag<A>, atMost: number, description: string) =>
  flag.pipe(Flag.withDescription(description), Flag.atMost(atMost))

export const wholeNumber = (name: string, minimum: number, maximum: number) =>
  Flag.Int(name).pipe(Flag.withSchema(Schema.Int.check(Schema.isBetween({ minimum, maximum }))))

export const toggle = (name: string, description: string) =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false))

export const json = toggle("json", "Print the result as JSON")

export const store = Flag.String("store").pipe(
  Flag.withDescription("Where the logs are: a folder, sqlite:FILE or a postgres:// URL (default: .duplex)"),
  Flag.withFallbackConfig(Config.String("DUPLEX_STORE")),
  Flag.withDefault(".duplex")
)

export const scenario = text("scenario", "A JSON file of turns for the simulator to play")

export const prices = text("prices", "A JSON file of prices by model, which come before the published ones")

export const agent = text("agent", "An ES module whose default export is an agent")

export const liveTools = toggle(
  "live-tools",
  "Run the tools of --agent, with their side effects. Without it, they answer from the recording"
)

export const sessionId = text("session-id", "The name of the session and its log")

export const pace = (fallback: "realtime" | "instant") =>
  defaulting(Flag.Literals("pace", ["realtime", "instant"]), fallback, "How fast it is played")

const day = 86_400_000

export const quietMs = defaulting(
  wholeNumber("quiet-ms", 0, day),
  3000,
  "The quiet, with nothing pending, that ends the call"
)

export const timeoutMs = optional(
  wholeNumber("timeout-ms", 1, day),
  "When to give the call up (default: a minute past the input's length)"
)

export const recording = Argument.String("ID|FILE").pipe(
  Argument.withDescription("A session's id, or the path of its log")
)

export const recordings = Argument.between(recording, 1, 100_000)

const unitMs: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: day }

const agePattern = /^\d{1,9}[smhd]$/

/** An age such as `30d`, in milliseconds. */
export const ageMs = (given: string) =>
  agePattern.test(given) ? Number.parseInt(given) * (unitMs[given.slice(-1)] ?? day) : undefined

const matching = (name: string, pattern: RegExp, expected: string) =>
  Flag.String(name).pipe(Flag.withSchema(Schema.String.check(Schema.isPattern(pattern, { expected }))))

export const age = (name: string) =>
  Flag.map(matching(name, agePattern, "a number and s, m, h or d, such as 30d"), (given) => ageMs(given) ?? 0)

export const port = (fallback: number) =>
  defaulting(wholeNumber("port", 0, 65_535), fallback, "The port, or 0 for a free one")

export const workers = Flag.map(
  matching("workers", /^(auto|[1-9]\d?|1\d\d|2[0-4]\d|25[0-6])$/, "a number from 1 to 256, or auto"),
  (given) => (given === "auto" ? availableParallelism() : Number(given))
)

export const portRange = (name: string) =>
  Flag.map(matching(name, /^\d+-\d+$/, "two ports, such as 40000-40100"), (given) => ({
    min: Number(given.split("-")[0]),
    max: Number(given.split("-")[1])
  }))
