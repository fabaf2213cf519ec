/**
 * Runs Flite's command-line program, which is compiled for WASI, with its one output file kept in memory.
 *
 * `node:wasi` would need a real folder, hold a descriptor for it until garbage collection, and print a warning. The
 * few system calls that Flite makes are answered here instead, so it can reach no file at all.
 */

/** The part of the WebAssembly API in use here. TypeScript declares it only together with the DOM. */
declare const WebAssembly: {
  readonly Module: new (bytes: Uint8Array) => object
  readonly Instance: new (
    module: object,
    imports: object
  ) => { readonly exports: { readonly memory: { readonly buffer: ArrayBuffer }; readonly _start: () => void } }
}

/** Runs the program once, and returns what it wrote to the file that it opened. */
type Run = (args: ReadonlyArray<string>) => Buffer

const success = 0
const badDescriptor = 8
const folderDescriptor = 3
const fileDescriptor = 4

const instantiate = (module: object): Run => {
  let args: ReadonlyArray<Buffer> = []
  const written: Array<Buffer> = []
  // The buffer is replaced whenever the program's memory grows.
  const memory = () => Buffer.from(instance.exports.memory.buffer)

  const system = {
    args_sizes_get: (countAt: number, sizeAt: number) => {
      memory().writeUInt32LE(args.length, countAt)
      memory().writeUInt32LE(Buffer.concat(args).length, sizeAt)
      return success
    },
    args_get: (pointersAt: number, textAt: number) => {
      let at = textAt
      for (const [index, arg] of args.entries()) {
        memory().writeUInt32LE(at, pointersAt + 4 * index)
        at += arg.copy(memory(), at)
      }
      return success
    },
    // The program is given one folder, whose name is the single character "/".
    fd_prestat_get: (descriptor: number, at: number) => {
      if (descriptor !== folderDescriptor) return badDescriptor
      memory().writeUInt32LE(0, at)
      memory().writeUInt32LE(1, at + 4)
      return success
    },
    fd_prestat_dir_name: (_descriptor: number, at: number) => {
      memory().write("/", at)
      return success
    },
    // Every descriptor has no type and no flags, followed by all rights.
    fd_fdstat_get: (_descriptor: number, at: number) => {
      memory()
        .fill(0, at, at + 8)
        .fill(0xff, at + 8, at + 24)
      return success
    },
    // The last parameter is where the new descriptor goes.
    path_open: (...parameters: ReadonlyArray<number | bigint>) => {
      memory().writeUInt32LE(fileDescriptor, Number(parameters.at(-1)))
      return success
    },
    fd_write: (descriptor: number, vectorsAt: number, count: number, totalAt: number) => {
      const bytes = memory()
      let total = 0
      for (let at = vectorsAt; at < vectorsAt + 8 * count; at += 8) {
        const start = bytes.readUInt32LE(at)
        const length = bytes.readUInt32LE(at + 4)
        if (descriptor === fileDescriptor) written.push(Buffer.from(bytes.subarray(start, start + length)))
        total += length
      }
      bytes.writeUInt32LE(total, totalAt)
      return success
    },
    proc_exit: (status: number) => {
      throw new Error(`Flite exited with status ${status}.`)
    },
    clock_time_get: () => success,
    fd_close: () => success,
    fd_fdstat_set_flags: () => success,
    fd_read: () => badDescriptor,
    fd_seek: () => badDescriptor
  }
  const instance = new WebAssembly.Instance(module, { wasi_snapshot_preview1: system })

  return (given) => {
    args = ["flite", ...given].map((arg) => Buffer.from(`${arg}\0`))
    instance.exports._start()
    return Buffer.concat(written)
  }
}

/**
 * Compiles the program. An instance of it runs only once, and takes longer to make than a sentence takes to say, so
 * the next one is made while the thread is idle.
 */
export const compile = (wasm: Uint8Array): Run => {
  const module = new WebAssembly.Module(wasm)
  let spare: Run | undefined
  return (args) => {
    const run = spare ?? instantiate(module)
    spare = undefined
    setImmediate(() => (spare ??= instantiate(module)))
    return run(args)
  }
}
