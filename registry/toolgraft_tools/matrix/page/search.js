// Finds models by what people type or paste.

const HUB_URL = /^(?:(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co|hf:\/)\/(?:models\/)?([^/?#]+(?:\/[^/?#]+)?).*/;
const QUANTIZATION = /(?:^|[-_.:])(?:(?:nv|mx)?fp\d+|bf16|int[48]|w\d+a\d+|awq|gptq|gguf|bnb|mlx|\dbit|quantized)(?:[-_.:].*)?$/;

/** Drops separators, except between digits: `glm4.5` finds GLM-4.5, but `qwen3.3` not Qwen3-30B. */
function squash(text) {
  return text.toLowerCase().replace(/(\d)_(?=\d)/g, "$1.").replace(/(?<!\d)[-_.]|[-_.](?!\d)/g, "");
}

function shortName(id) {
  return id.slice(id.lastIndexOf("/") + 1).toLowerCase();
}

function matching(words) {
  return data.models.filter((model) => {
    const name = squash(`${model.model} ${model.family}`);
    // A format or architecture must match exactly, as many are named after another model.
    const exact = [model.format, ...model.architectures].map((each) => each.toLowerCase());
    return words.every((word) => name.includes(squash(word)) || exact.includes(word));
  });
}

/** The models with the longest name that is a whole part of a word, as in a fine-tune's id. */
function namedIn(words) {
  const isNamed = (model) => words.some((word) => `-${word}-`.includes(`-${shortName(model.model)}-`));
  const named = data.models.filter(isNamed);
  const longest = Math.max(...named.map((model) => shortName(model.model).length));
  return named.filter((model) => shortName(model.model).length === longest);
}

/** Falls back on the base model of a quantized copy, which may have another owner. */
function search(text) {
  const words = text.toLowerCase().split(/\s+/).map((word) => word.replace(HUB_URL, "$1"));
  const exact = matching(words);
  if (exact.length) return { models: exact, isSimilar: false };
  const bases = words.map((word) => shortName(word).replace(QUANTIZATION, "")).filter(Boolean);
  const copied = bases.length ? matching(bases) : [];
  const models = copied.length ? copied : namedIn(bases);
  return { models, isSimilar: models.length > 0 };
}
