// Brings the page into line with its state. One load runs at a time, and the newest state goes next,
// so results follow a drag as fast as the service can answer, and never arrive out of order.

import { get, post } from "./api.js";
import { hitCard, imageCard } from "./cards.js";
import { offerWords, showControls, suggestFields } from "./controls.js";
import { $, counted } from "./dom.js";
import { filterFields, searchFields } from "./fields.js";
import "./intake.js";
import { failed, nothingFound } from "./notices.js";
import { showBusy, showCards, showNotice, showPlaceholders } from "./results.js";
import { loadObjects, loadSource } from "./source.js";
import { showBox, showSource, showSpots } from "./stage.js";
import { follow } from "./state.js";
import { explain } from "./why.js";

const IMAGES_A_PAGE = 60;
const HITS_A_PAGE = 24;
const MOST_HITS = 240;

let latest = null; // the newest state
let next = null; // the load that waits for its turn
let loading = false;
let info = null;
let source = null;

const sourceKey = ({ id, upload }) => (upload ? `upload ${upload}` : id ? `id ${id}` : "");
const isQuery = (state) => Boolean(sourceKey(state) || state.words || state.text);
const isStale = (state) => sourceKey(state) !== sourceKey(latest);

async function browse(state, cards = [], after = null) {
  const page = await get("images", { ...filterFields(state), limit: IMAGES_A_PAGE, after });
  if (isStale(state)) return;
  const all = [...cards, ...page.images.map(imageCard)];
  if (!all.length) return showNotice(nothingFound(state));
  const more = page.next === null ? null : () => schedule(state, () => browse(state, all, page.next));
  const count = state.where ? `${more ? "First " : ""}${counted(all.length, "image")}` : counted(info.images, "image");
  showCards(all, `${count} · ${info.profile} profile`, more);
}

async function search(state, limit = HITS_A_PAGE) {
  const { hits } = await post("search", searchFields(state, limit));
  if (isStale(state)) return;
  if (!hits.length) return showNotice(nothingFound(state));
  const why = (hit) => explain(hit, state.more.length || state.words ? null : source);
  const deeper = () => schedule(state, () => search(state, limit + HITS_A_PAGE));
  showCards(
    hits.map((hit) => hitCard({ ...hit, id: hit.image_id ?? hit.id }, state, why)),
    `Best ${counted(hits.length, "match", "matches")}`,
    hits.length === limit && limit < MOST_HITS ? deeper : null,
  );
}

async function offerObjects(state, own) {
  const given = own.regions.filter(({ kind }) => kind === "box").map(({ box }) => box);
  const found = await loadObjects(state).catch(() => []); // the search beside it reports any failure
  if (source === own) showSpots([...given, ...found]);
}

async function load(state) {
  const key = sourceKey(state);
  if (!info || !key) {
    info = await get("info");
    suggestFields(Object.keys(info.fields));
    if (info.reads_words) offerWords(state);
  }
  if (key && source?.key !== key) {
    const loaded = { key, ...(await loadSource(state)) };
    if (isStale(state)) return URL.revokeObjectURL(loaded.picture);
    showSource((source = loaded));
    if (loaded.picture) offerObjects(state, loaded);
  }
  await (isQuery(state) ? search(state) : browse(state));
}

async function schedule(state, work) {
  next = { state, work };
  if (loading) return;
  showBusy((loading = true));
  while (next) {
    const turn = next;
    next = null;
    await turn.work().catch((failure) => {
      if (next) return;
      $("#query").hidden = !source;
      showNotice(failed(failure, turn.state));
    });
  }
  showBusy((loading = false));
}

follow((state) => {
  const hasSource = Boolean(sourceKey(state));
  $("#query").hidden = !hasSource;
  if (!latest || isStale(state)) {
    const fromCard = document.activeElement.closest(".card");
    URL.revokeObjectURL(source?.picture);
    showSource((source = null));
    showPlaceholders();
    scrollTo(0, 0);
    if (fromCard) $(hasSource ? "#stage" : "#heading").focus({ preventScroll: true });
  }
  latest = state;
  $("#heading").textContent = isQuery(state) ? "Matches" : "Collection";
  $("#lead").hidden = hasSource;
  showBox(state.box);
  showControls(state);
  schedule(state, () => load(state));
});
