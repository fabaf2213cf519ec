import { Cause, Effect, Exit, Predicate, Tracer } from "effect"

/** Where Effect's own spans put a request's address or headers, and a tool's arguments. */
const contentAttribute =
  /^(url\.(full|path|query|template)$|http\.(request|response)\.header\.|gen_ai\.tool\.call\.(arguments|result)$)/

/** Such as `PhoneError/NotAllowed` or `TypeError`. */
const typeOf = (error: unknown): string => {
  if (!Predicate.hasProperty(error, "_tag")) return error instanceof Error ? error.name : "Error"
  const hasReason = Predicate.hasProperty(error, "reason") && Predicate.hasProperty(error.reason, "_tag")
  return hasReason ? `${String(error._tag)}/${typeOf(error.reason)}` : String(error._tag)
}

const withoutMessage = (exit: Exit.Exit<unknown, unknown>) => {
  if (Exit.isSuccess(exit)) return Exit.void
  return Cause.hasInterruptsOnly(exit.cause) ? exit : Exit.fail(typeOf(Cause.squash(exit.cause)))
}

/** The span is changed in place, since a tracer may know its own spans by their class. */
export const keepPrivate = (span: Tracer.Span): Tracer.Span => {
  const [attribute, end, event] = [span.attribute.bind(span), span.end.bind(span), span.event.bind(span)]
  span.attribute = (key, value) => void (contentAttribute.test(key) || attribute(key, value))
  span.event = (name, time, fields) => void (fields?.["effect.logLevel"] ?? event(name, time, fields))
  span.end = (time, exit) => end(time, withoutMessage(exit))
  return span
}

const wrappers = new WeakMap<Tracer.Tracer, Tracer.Tracer>()
const originals = new WeakMap<Tracer.Tracer, Tracer.Tracer>()

const wrap = (tracer: Tracer.Tracer): Tracer.Tracer => {
  const wrapper = Tracer.make({
    context: tracer.context,
    span: (options) => keepPrivate(tracer.span(options))
  })
  wrappers.set(tracer, wrapper).set(wrapper, wrapper)
  originals.set(wrapper, tracer)
  return wrapper
}

/**
 * Keeps a caller's data out of the spans that `effect` starts, whoever's code starts them. A failure shows only as the
 * error's type, and URLs, headers, arguments and log lines are left out.
 */
export const withPrivateSpans = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateService(effect, Tracer.Tracer, (tracer) =>
    tracer === Tracer.nativeTracer ? tracer : (wrappers.get(tracer) ?? wrap(tracer))
  )

/** Undoes `withPrivateSpans`, for a host that has asked for content in its spans. */
export const withFullSpans = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateService(effect, Tracer.Tracer, (tracer) => originals.get(tracer) ?? tracer)
