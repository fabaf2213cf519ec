import { Config, Schema } from "effect"
import { Argument, Flag } from "effect/cli"

export const optional = <A>(flag: Flag.Flag<A>, description: string) =>
  flag.pipe(Flag.withDescription(description), Flag.withDefault(undefined))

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

export const scenario = optional(Flag.String("scenario"), "A JSON file of turns for the simulator to play")

export const prices = optional(
  Flag.String("prices"),
  "A JSON file of prices by model, which come before the published ones"
)

export const agent = optional(Flag.String("agent"), "An ES module whose default export is an agent")

export const liveTools = toggle(
  "live-tools",
  "Run the tools of --agent, with their side effects. Without it, they answer from the recording"
)

export const sessionId = optional(Flag.String("session-id"), "The name of the session and its log")

export const pace = (fallback: "realtime" | "instant") =>
  Flag.Literals("pace", ["realtime", "instant"]).pipe(
    Flag.withDescription(`How fast it is played (default: ${fallback})`),
    Flag.withDefault(fallback)
  )

const day = 86_400_000

export const quietMs = wholeNumber("quiet-ms", 0, day).pipe(
  Flag.withDescription("The quiet, with nothing pending, that ends the call (default: 3000)"),
  Flag.withDefault(3000)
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
export const ageMs = (text: string) =>
  agePattern.test(text) ? Number.parseInt(text) * (unitMs[text.slice(-1)] ?? day) : undefined

export const age = (name: string) =>
  Flag.String(name).pipe(
    Flag.withSchema(
      Schema.String.check(Schema.isPattern(agePattern, { expected: "a number and s, m, h or d, such as 30d" }))
    ),
    Flag.map((text) => ageMs(text) ?? 0)
  )

export const port = (fallback: number) =>
  wholeNumber("port", 0, 65_535).pipe(
    Flag.withDescription(`The port, or 0 for a free one (default: ${fallback})`),
    Flag.withDefault(fallback)
  )

export const portRange = (name: string) =>
  Flag.String(name).pipe(
    Flag.withSchema(Schema.String.check(Schema.isPattern(/^\d+-\d+$/, { expected: "two ports, such as 40000-40100" }))),
    Flag.map((text) => ({ min: Number(text.split("-")[0]), max: Number(text.split("-")[1]) }))
  )
