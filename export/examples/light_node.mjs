// Prints a light model's outputs for each text, as one line of JSON.
//
// Needs: npm install onnxruntime-node @huggingface/tokenizers
// Usage: node light_node.mjs runs/classify/light "A sentence." "Another."

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

// ONNX Runtime would store a device id and upload events. It reads this variable as it loads.
process.env.ORT_DISABLE_TELEMETRY ??= "1";
const ort = await import("onnxruntime-node"); // onnxruntime-web works too.

const [folder, ...texts] = process.argv.slice(2);
if (texts.length === 0) {
  console.error('Usage: node light_node.mjs LIGHT_FOLDER "A sentence." "Another."');
  process.exit(1);
}

const FILES = { input_ids: "tokenizer", word_ids: "word_tokenizer", text_bytes: "byte_tokenizer" };
const read = (name) => readFileSync(join(folder, name));
const config = JSON.parse(read("config.json"));
// At a lower level, it would warn that the optional input `with_scores` has a default.
const session = await ort.InferenceSession.create(read("model.onnx"), { logSeverityLevel: 3 });

/** Rows of ids as one tensor, with zeros after the end of each. */
function padded(rows) {
  const width = Math.max(...rows.map((row) => row.length));
  const values = new BigInt64Array(rows.length * width);
  rows.forEach((row, place) => values.set(row.map(BigInt), place * width));
  return new ort.Tensor("int64", values, [rows.length, width]);
}

const inputs = {};
for (const [part, maxTokens] of config.max_tokens.entries()) {
  const suffix = part === 0 ? "" : `_${part + 1}`; // A combined model has several parts.
  // A model reads at most 100 bytes for each of its tokens.
  const starts = texts.map((text) => Buffer.from(text).toString("utf8", 0, 100 * maxTokens));
  for (const [input, file] of Object.entries(FILES)) {
    if (!session.inputNames.includes(input + suffix)) continue;
    const description = JSON.parse(read(`${file}${suffix}.json`));
    const tokenizer = new Tokenizer(description, { unk_token: "<unk>" });
    const rows = starts.map((text) => tokenizer.encode(text).ids);
    if (input === "input_ids") {
      // This library doesn't clip. The start and end tokens stay.
      for (const row of rows) row.splice(maxTokens + 1, row.length - maxTokens - 2);
      inputs[`attention_mask${suffix}`] = padded(rows.map((row) => row.map(() => 1)));
    }
    inputs[input + suffix] = padded(rows);
  }
}

const outputs = await session.run(inputs);
for (const [place, text] of texts.entries()) {
  const result = { text };
  for (const [name, { data, dims }] of Object.entries(outputs)) {
    const size = dims[1];
    result[name] = size ? [...data.subarray(place * size, (place + 1) * size)] : data[place];
  }
  if (result.chosen) {
    result.labels = config.classes.filter((_, number) => result.chosen[number]);
  } else if (result.probabilities) {
    result.label = config.classes[result.probabilities.indexOf(Math.max(...result.probabilities))];
  }
  console.log(JSON.stringify(result));
}
