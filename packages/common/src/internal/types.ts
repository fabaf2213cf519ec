import type { Layer } from "effect"

/** The type of a key, if `A` has it. */
export type At<A, Key extends string> = A extends { readonly [K in Key]?: infer Value }
  ? Key extends keyof A
    ? Exclude<Value, undefined>
    : never
  : never

/** Makes a key that `Shape` does not have an error, where the type of the whole object is inferred. */
export type Only<Given, Shape> = { readonly [Key in Exclude<keyof Given, keyof Shape>]: never }

export type Item<List> = List extends ReadonlyArray<infer Each> ? Each : never

export type Out<L> = L extends Layer.Layer<infer A, unknown, unknown> ? A : never
export type In<L> = L extends Layer.Layer<never, unknown, infer R> ? R : never
