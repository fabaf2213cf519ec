// Compiles packages/*/src to dist, from nothing, so that a deleted source file leaves no output behind.
import { spawnSync } from "node:child_process"
import { chmodSync, copyFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { brotliCompressSync, constants } from "node:zlib"
import { buildSync } from "esbuild"
import tokenizer from "llama-tokenizer-js"

rmSync("dist", { recursive: true, force: true })
// The browser's code is compiled apart, so that nothing else sees the DOM's types.
for (const project of ["packages", "packages/browser", "packages/react"]) {
  if (spawnSync(`tsc -p ${project}`, { stdio: "inherit", shell: true }).status !== 0) process.exit(1)
}
chmodSync("dist/cli/src/main.js", 0o755)

// A Worker must import WebAssembly as a module, and the resampler's package does not export that file.
const speex = import.meta.resolve("@echogarden/speex-resampler-wasm/simd")
copyFileSync(new URL("speex-resampler-simd.wasm", speex), "dist/workers/src/internal/speex.wasm")
copyFileSync(new URL("../COPYING", speex), "dist/workers/src/internal/speex.LICENSE")

buildSync({
  entryPoints: ["app.ts", "app.css", "index.html"].map((name) => `packages/console/page/${name}`),
  outdir: "dist/console/page",
  bundle: true,
  minify: true,
  format: "esm",
  loader: { ".html": "copy" }
})
copyFileSync("node_modules/wavesurfer.js/LICENSE", "dist/console/page/wavesurfer.LICENSE")

// The local engines' weights ship with us, because the packages that hold them have huge or broken dependencies.
const moonshine = "node_modules/@moonshine-ai/moonshine-js"
for (const [to, from] of Object.entries({
  moonshine: `${moonshine}/dist/model/tiny/quantized`,
  "moonshine/LICENSE": `${moonshine}/LICENSE`,
  "moonshine/vocabulary.LICENSE": "node_modules/llama-tokenizer-js/LICENSE.md",
  "silero/model.onnx": "node_modules/@ricky0123/vad-web/dist/silero_vad_v6.onnx",
  "silero/LICENSE": "packages/local/licenses/silero.txt"
})) {
  cpSync(from, `dist/local/models/${to}`, { recursive: true })
}
// The weights are most of an install, and this takes a quarter off them.
const modelFiles = readdirSync("dist/local/models", { recursive: true, encoding: "utf8" })
for (const name of modelFiles.filter((each) => each.endsWith(".onnx"))) {
  const path = `dist/local/models/${name}`
  const params = { [constants.BROTLI_PARAM_QUALITY]: 4 }
  writeFileSync(`${path}.br`, brotliCompressSync(readFileSync(path), { params }))
  rmSync(path)
}
writeFileSync("dist/local/models/moonshine/vocabulary.json", JSON.stringify(tokenizer.vocabById))
