// Does for a wasm32 bundle what main.c does for the others: from FOLDER/in to FOLDER/out.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const folder = process.argv[2];
const { load, inputs, outputs } = await import(pathToFileURL(`${folder}/net.mjs`));

function read(port, number) {
  const file = readFileSync(`${folder}/in/${number}.npy`), start = 10 + file.readUInt16LE(8);
  const shape = file.toString("latin1", 10, start).match(/\((.*)\)/)[1].match(/\d+/g) ?? [];
  const data = new port.array(new Uint8Array(file.subarray(start)).buffer);
  return [port.name, { data, shape: shape.map(Number) }];
}

const model = await load();
model.reset(0);
const results = model.run(Object.fromEntries(inputs.map(read)));
outputs.forEach((port, number) => {
  const { data, shape } = results[port.name];
  const type = /^(u?int(8|16|32|64)|float(16|32|64)|bool|complex.*)$/.test(port.type) ? port.type : `V${port.elementBytes}`;
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape.map((size) => `${size},`).join("")})}\n`;
  const start = Buffer.from([0x93, ...Buffer.from("NUMPY"), 1, 0, header.length % 256, header.length >> 8]);
  writeFileSync(`${folder}/out/${number}.npy`, Buffer.concat([start, Buffer.from(header), new Uint8Array(data.buffer)]));
});
