import { Config, Effect } from "effect"
import { oneLine } from "#common/text"
import type { PhoneError } from "../PhoneError.ts"
import { phoneError } from "./errors.ts"

export const optional = <A>(config: Config.Config<A>) => Config.withDefault(config, undefined)

type Found<Configs> = { readonly [Name in keyof Configs]: Configs[Name] extends Config.Config<infer A> ? A : never }

/** `options`, with each that it leaves out read from its config. */
export const fromConfig = <Options extends object, Configs extends Record<string, Config.Config<unknown>>>(
  options: Options,
  configs: Configs
): Effect.Effect<Omit<Options, keyof Configs> & Found<Configs>, PhoneError> => {
  const given = new Map(Object.entries(options))
  const missing = Object.entries(configs).filter(([name]) => given.get(name) === undefined)
  return Effect.all(Object.fromEntries(missing)).pipe(
    Effect.map((found) => ({ ...options, ...found }) as Omit<Options, keyof Configs> & Found<Configs>),
    Effect.mapError(({ message }) => phoneError("InvalidConfig", `A setting is missing: ${oneLine(message)}`))
  )
}
