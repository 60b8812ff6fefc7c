const MOST_CARDS = 60;
const byId = (id) => document.getElementById(id);
const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
let lastFiles = [];
let queue = loadModels();

async function ask(address, options) {
  const response = await fetch(address, options);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.replace(/^assertion failed: \[(.*)\]$/, "$1"));
  return reply;
}

async function loadModels() {
  try {
    const { models } = await ask("v1/models");
    byId("model").append(...models.map(({ name }) => new Option(name, name)));
  } catch (error) {
    byId("status").textContent = `The server gave no list of models: ${error.message}`;
  }
}

async function predict(model, file, signature) {
  const body = new FormData();
  body.append("image", file);
  const address = `v1/models/${encodeURIComponent(model)}:predict?signature_name=${signature}`;
  return (await ask(address, { method: "POST", body })).predictions[0];
}

function paint(canvas, rows, colourOf) {
  [canvas.width, canvas.height] = [rows[0].length, rows.length];
  const pixels = Uint8ClampedArray.from(rows.flatMap((row) => row.flatMap(colourOf)));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
}

async function fill(card, file) {
  const model = byId("model").value;
  const note = card.querySelector(".note");
  card.querySelector("h2 bdi").textContent = `${file.name} · ${model}`;
  try {
    const { classes, scores, unknown, labels } = await predict(model, file, "serving_default");
    if (!classes || !scores) throw new Error("This model does not name its classes.");
    classes.forEach((name, rank) => {
      const row = card.querySelector("ol").appendChild(copyOf("row"));
      row.querySelector("bdi").textContent = name;
      row.querySelector("span").textContent = `${(100 * scores[rank]).toFixed(1)}%`;
      row.querySelector("meter").value = scores[rank];
    });
    note.textContent = labels ? `Labels: ${labels.filter(Boolean).join("; ") || "none"}` : "";
    card.querySelector(".unknown").hidden = !unknown;
    const explanation = await predict(model, file, "explain");
    paint(card.querySelector(".seen"), explanation.picture, (pixel) => [...pixel, 255]);
    paint(card.querySelector(".heat"), explanation.activation_map, (heat) => [510 * heat, 510 * heat - 255, 20, 125]);
    card.querySelector(".picture").hidden = false;
  } catch (error) {
    note.textContent = error.message;
    note.classList.add("error");
  }
  card.ariaBusy = false;
}

function classify(files) {
  if (!files.length) return;
  lastFiles = [...files].slice(0, MOST_CARDS);
  byId("status").textContent = files.length > MOST_CARDS ? `Only the first ${MOST_CARDS} photos are shown.` : "";
  const cards = lastFiles.map((file) => {
    const card = copyOf("card");
    // One at a time, so that a folder of photos does not fill the server's queue.
    queue = queue.then(() => card.isConnected && fill(card, file));
    return card;
  });
  byId("answers").prepend(...cards);
  [...byId("answers").children].slice(MOST_CARDS).forEach((card) => card.remove());
}

for (const input of [byId("photos"), byId("camera")]) {
  input.addEventListener("change", () => {
    classify(input.files);
    input.value = "";
  });
}
byId("model").addEventListener("change", () => classify(lastFiles));
addEventListener("paste", (event) => classify(event.clipboardData.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  classify(event.dataTransfer.files);
});
