// Choosing, dropping and pasting an image.

import { $ } from "./dom.js";
import { searchWith } from "./state.js";

const holdsFiles = (event) => event.dataTransfer.types.includes("Files");

$("#choose").onclick = () => $("#file").click();

$("#file").onchange = ({ target }) => {
  if (target.files.length) searchWith(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};

addEventListener("paste", (event) => {
  const [file] = event.clipboardData.files;
  if (!file) return;
  event.preventDefault();
  searchWith(file);
});

addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  $("#drop").hidden = false;
});

$("#drop").ondragleave = $("#drop").onclick = () => ($("#drop").hidden = true);

addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  $("#drop").hidden = true;
  if (event.dataTransfer.files.length) searchWith(event.dataTransfer.files[0]);
});
