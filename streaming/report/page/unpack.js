// The reverse of packing.py.
async function unpack(text) {
  const packed = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const split = bytes.indexOf(10);
  const { tree, large } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
  let level = 0;
  let next = 0;
  const numbers = Float64Array.from(bytes.subarray(split + 1), (byte) => {
    const code = byte === 255 ? large[next++] : byte;
    return code === 0 ? NaN : (level += code % 2 ? (code - 1) / 2 : -code / 2);
  });
  const revive = (node) => {
    if (node === null || typeof node !== "object") return node;
    if (Array.isArray(node)) return node.map(revive);
    if (!node.steps) return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, revive(value)]));
    return node.steps.map((step, i) => {
      const at = node.at + i * node.length;
      return Array.from(numbers.subarray(at, at + node.length), (value) => value * step);
    });
  };
  return revive(tree);
}
