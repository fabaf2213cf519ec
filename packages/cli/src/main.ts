#!/usr/bin/env node
import { readFileSync } from "node:fs"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeServices from "@effect/platform-node/NodeServices"
import { Cause, Effect, Layer, Logger, Runtime } from "effect"
import { CliConfig, CliError, CliOutput, Command, GlobalFlag } from "effect/cli"
import { messageOf, oneLine } from "#common/text"
import { withoutPasswords } from "#stores/address"
import { shipped } from "./internal/shipped.ts"
import { note } from "./internal/terminal.ts"
import { type Given, usage } from "./internal/usage.ts"

const { version }: { version: string } = JSON.parse(readFileSync(shipped("package.json"), "utf8"))

/** A message may quote an argument, and a database's URL may have been given in the wrong place. */
const complain = (message: string) => note(`duplex: ${withoutPasswords(oneLine(message))}`)

const presenter = CliOutput.layerPresenter({
  present: (event) =>
    event._tag === "InvalidInvocation"
      ? complain(`${event.errors[0]?.message} (see ${event.commandPath.join(" ")} --help)`)
      : CliOutput.defaultPresenter.present(event)
})

const explain = (cause: Cause.Cause<unknown>) => {
  const error = Cause.squash(cause)
  if (Cause.hasInterruptsOnly(cause) || error instanceof CliError.ShowHelp) return Effect.void
  return complain(Cause.hasFails(cause) ? messageOf(error) : `unexpected failure: ${messageOf(error)}`)
}

// A reader may leave early, as `head` does.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

/** Exits once a pipe has taken all the output, even if an agent's module still holds a timer or a connection. */
const teardown: Runtime.Teardown = (exit) =>
  Runtime.defaultTeardown(exit, (code) =>
    process.stdout.write("", () => process.stderr.write("", () => process.exit(code)))
  )

/** A command's code is loaded when it is run. */
const command = <Name extends keyof typeof usage, E, R>(
  name: Name,
  load: () => Promise<(given: Given<Name>) => Effect.Effect<void, E, R>>
) =>
  Command.make(name, usage[name].flags as (typeof usage)[Name]["flags"], (given) =>
    Effect.flatMap(
      Effect.promise(() => Promise.all([load(), import("./internal/platform.ts")])),
      ([run, { platform }]) => Effect.provide(Effect.scoped(run(given)), platform)
    )
  ).pipe(Command.withDescription(usage[name].description))

Command.make("duplex").pipe(
  Command.withDescription("Hold, record and inspect calls with full-duplex voice models"),
  Command.withSubcommands([
    command("init", async () => (await import("./internal/commands/init.ts")).init),
    command("run", async () => (await import("./internal/commands/run.ts")).run),
    command("serve", async () => (await import("./internal/commands/serve.ts")).serve),
    command("dial", async () => (await import("./internal/commands/dial.ts")).dial),
    command("sessions", async () => (await import("./internal/commands/sessions.ts")).sessions),
    command("report", async () => (await import("./internal/commands/report.ts")).report),
    command("compare", async () => (await import("./internal/commands/report.ts")).compare),
    command("export", async () => (await import("./internal/commands/export.ts")).exportCommand),
    command("replay", async () => (await import("./internal/commands/replay.ts")).replay),
    command("shadow", async () => (await import("./internal/commands/shadow.ts")).shadow),
    command("eval", async () => (await import("./internal/commands/eval.ts")).evalCommand),
    command("delete", async () => (await import("./internal/commands/retention.ts")).remove),
    command("strip", async () => (await import("./internal/commands/retention.ts")).strip),
    command("prune", async () => (await import("./internal/commands/retention.ts")).prune),
    command("erase", async () => (await import("./internal/commands/retention.ts")).erase),
    command("encrypt", async () => (await import("./internal/commands/retention.ts")).encrypt),
    command("retry", async () => (await import("./internal/commands/retry.ts")).retry),
    command("simulate", async () => (await import("./internal/commands/simulate.ts")).simulate),
    command("check", async () => (await import("./internal/commands/check.ts")).check)
  ]),
  Command.run({ version }),
  Effect.provide([
    NodeServices.layer,
    presenter,
    CliConfig.layer({ builtIns: [GlobalFlag.Help, GlobalFlag.Version] }),
    // Stdout is for results.
    Layer.succeed(Logger.LogToStderr, true)
  ]),
  Effect.tapCause(explain),
  NodeRuntime.runMain({ disableErrorReporting: true, teardown })
)
