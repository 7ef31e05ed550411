// node web_timer.mjs MODEL_DIR BUNDLE_DIR
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-web";

const WARM_UPS = 5, TURNS = 11;
const [source, folder] = process.argv.slice(2);
const bundle = await import(pathToFileURL(`${folder}/net.mjs`)), model = await bundle.load();

ort.env.wasm.numThreads = 1;
const externalData = readdirSync(source)
  .filter((path) => path.endsWith(".data"))
  .map((path) => ({ path, data: readFileSync(`${source}/${path}`) }));
const session = await ort.InferenceSession.create(readFileSync(`${source}/model.onnx`), { externalData });

const given = JSON.parse(readFileSync(`${folder}/feeds.json`)), ours = {}, theirs = {};
for (const { name, array, type } of bundle.inputs) {
  const [shape, values] = given[name], data = array.from(values, type === "int64" ? BigInt : Number);
  ours[name] = { data, shape };
  theirs[name] = new ort.Tensor(type, data, shape);
}

async function timed(run) {
  const start = process.cpuUsage(), results = await run(), { user, system } = process.cpuUsage(start);
  return { milliseconds: (user + system) / 1e3, data: results[bundle.outputs[0].name].data };
}

const turns = [];
while (turns.length < WARM_UPS + TURNS)
  turns.push([await timed(() => model.run(ours)), await timed(() => session.run(theirs))]);
const median = (of) => turns.slice(WARM_UPS).map(of).sort((a, b) => a - b)[TURNS >> 1];
const [{ data: got }, { data: wanted }] = turns[0];
const error = got.reduce((most, x, i) => Math.max(most, Math.abs(x - wanted[i])), 0);
console.log(
  `${basename(source)}: ${median(([a]) => a.milliseconds).toFixed(1)} ms,`,
  `${median(([a, b]) => a.milliseconds / b.milliseconds).toFixed(2)} of onnxruntime-web,`,
  `largest difference ${error.toExponential(1)}, ${Math.round(statSync(`${folder}/net.wasm`).size / 1e3)} kB of code`,
);
