import { Config, Effect, Layer, Predicate } from "effect"
import { Encryption } from "effect-duplex/stores"
import { cannot } from "./files.ts"
import { loadModule } from "./modules.ts"

/** The key service of the module that `DUPLEX_KEY_SERVICE` names, if it names one. Every command on a store needs the same. */
export const keyService = Layer.unwrap(
  Effect.gen(function* () {
    const path = yield* Config.withDefault(Config.String("DUPLEX_KEY_SERVICE"), undefined)
    // A variable that a deploy has failed to fill in is empty, which `Config` takes for not set.
    if (path === undefined && process.env.DUPLEX_KEY_SERVICE === "") {
      return yield* cannot("load", "the key service", "DUPLEX_KEY_SERVICE is empty")
    }
    if (path === undefined) return Layer.empty
    const { default: service } = yield* loadModule(path)
    const isService =
      Predicate.isObject(service) && Predicate.isFunction(service.wrap) && Predicate.isFunction(service.unwrap)
    return isService
      ? Encryption.layerKeys(service as never)
      : yield* cannot("load", path, "it must export { wrap, unwrap } as its default")
  })
)
