/** The checksum that is stored with a piece of audio: Fletcher's, on 32-bit words, cut to 30 bits. */
export const checksumOf = (bytes: Uint8Array): number => {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  // Declared by destructuring, these make the loop six times as slow.
  let sum = 1
  let sums = 0
  let at = 0
  for (; at + 4 <= bytes.length; at += 4) sums = (sums + (sum = (sum + view.getInt32(at, true)) | 0)) | 0
  for (; at < bytes.length; at++) sums = (sums + (sum = (sum + view.getUint8(at)) | 0)) | 0
  return (sum ^ Math.imul(sums, 0x9e3779b1)) >>> 2
}
