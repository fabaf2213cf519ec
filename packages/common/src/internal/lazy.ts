/** Makes a value when it is first asked for. */
export const lazy = <A extends {}>(make: () => A): (() => A) => {
  let value: A | undefined
  return () => (value ??= make())
}
