import { Console, Data, Effect, Runtime } from "effect"
import { asJson, asText } from "#common/text"

/** A failure that the command words itself. */
export class CommandError extends Data.TaggedError("CommandError")<{
  readonly message: string
  readonly exitCode?: number
}> {
  override readonly [Runtime.errorExitCode] = this.exitCode ?? 1
}

export const refuse = (message: string) => new CommandError({ message })

// Not through the console, which an agent's module shares.
const write = (text: string) => Effect.sync(() => void process.stdout.write(`${text}\n`))

/** Results, on stdout. Whatever a caller or a model wrote stays text, and stays on its line. */
export const print = (lines: ReadonlyArray<string>) => write(lines.map(asText).join("\n"))

export const printJson = (value: unknown) => write(asJson(value, 2))

/** Progress and errors, on stderr. */
export const note = (line: string) => Console.error(asText(line))
