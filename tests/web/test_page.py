"""The page, in the Chromium that is on PATH."""

import io
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from roi_qdrant import ImageIndex, ImageRecord, Stored, Weights, Words
from tests.colour_words import ColourWords, painted
from tests.photos import save, scene
from tests.serving import BADGE, PHONE_SIZE, phone_photo, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
expect.set_options(timeout=30_000)

UPLOAD = {"name": "phone.jpg", "mimeType": "image/jpeg", "buffer": phone_photo()}
MARKUP = "<img src=x onerror=alert(1)><b>"


@pytest.fixture(scope="module")
def url(filled):
    with serving(filled) as client:
        yield f"{client.base_url}/"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1100, "height": 700}, reduced_motion="reduce")


@pytest.fixture
def page(tab):
    """Fails the test if a script does, or if the page's own security policy blocks anything."""
    tab.goto("about:blank")
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: "Security Policy" in message.text and problems.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not problems


def settle(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def shows(page, hits):
    expect(page.locator(".card b")).to_have_text([f"{hit.score + 1e-12:.3f}" for hit in hits])
    settle(page)
    ids = page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")
    assert ids == [str(hit.id) for hit in hits]


def box_of(page):
    return tuple(map(int, parse_qs(urlsplit(page.evaluate("location.href")).fragment)["box"][0].split(",")))


def badge_on_screen(page, selector):
    """Where the badge's red squares are drawn, read from a screenshot: left, top, right, bottom."""
    page.locator(f"{selector} img[src]").evaluate("image => image.decode()")
    area = {name: round(value) for name, value in page.locator(selector).bounding_box().items()}
    pixels = np.array(Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB"), int)
    rows, columns = np.nonzero(np.abs(pixels - (220, 20, 20)).max(axis=2) < 35)
    return (
        np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) + [area["x"], area["y"]] * 2
    )


def drag(page, left, top, right, bottom):
    page.mouse.move(float(left), float(top))
    page.mouse.down()
    page.mouse.move(float(right), float(bottom), steps=2)
    page.mouse.up()


def test_a_box_lands_on_the_right_pixels_of_a_scaled_and_rotated_photo(page, url, filled):
    page.goto(url)
    page.set_input_files("#file", UPLOAD)
    settle(page)
    scale = PHONE_SIZE[0] / page.locator("#stage").bounding_box()["width"]
    assert scale > 2
    drag(page, *badge_on_screen(page, "#stage"))
    assert np.abs(np.subtract(box_of(page), BADGE)).max() <= 2.5 * scale
    hits = filled.search(UPLOAD["buffer"], box_of(page), 24)
    shows(page, hits)

    # The hit's box is drawn in the same place relative to the badge as it has in the photo.
    card = ".card[data-id=phone] .frame"
    page.locator(f"{card} .marks").evaluate("marks => marks.style.opacity = 0")
    left, top, right, _ = badge_on_screen(page, card)
    zoom = page.locator(card).bounding_box()["height"] / PHONE_SIZE[1]
    assert right - left == pytest.approx(BADGE[2] * zoom, abs=3)
    x, y, width, height = next(hit.box for hit in hits if hit.id == "phone")
    drawn = page.locator(f"{card} rect").evaluate("rect => rect.getBoundingClientRect().toJSON()")
    expected = left + (x - BADGE[0]) * zoom, top + (y - BADGE[1]) * zoom, width * zoom, height * zoom
    assert [drawn[name] for name in ("x", "y", "width", "height")] == pytest.approx(expected, abs=3)


def test_grid_hot_spot_corner_and_history(page, url, filled):
    page.goto(url)
    page.get_by_label("Search from Chequered badge").click()
    whole = filled.search(Stored("phone"), limit=24)
    shows(page, whole)

    page.get_by_label("Search for object 1").click()
    region = filled.search_objects(Stored("phone"))[0].box
    shows(page, filled.search(Stored("phone"), region, 24))
    corner, stage = page.locator("[data-corner='00']").bounding_box(), page.locator("#stage").bounding_box()
    drag(page, corner["x"] + 14, corner["y"] + 14, stage["x"] - 20, stage["y"] - 20)
    assert box_of(page) == (0, 0, region[0] + region[2], region[1] + region[3])

    page.go_back()
    assert box_of(page) == region
    page.go_back()
    shows(page, whole)
    expect(page.locator("#selection")).to_be_hidden()
    page.go_back()
    expect(page.locator("h1")).to_have_text("Collection")
    page.go_forward()
    shows(page, whole)


def test_votes_sliders_filter_and_why(page, url, filled):
    box = (20, 20, 90, 70)
    page.goto(f"{url}#id=0&box=20,20,90,70")
    page.locator(".card[data-id='3']").get_by_label("More like this").click()
    liked = next(Stored(3, hit.box) for hit in filled.search(Stored(0, box), limit=24) if hit.id == 3)
    query = {"image": [Stored(0, box), liked], "limit": 24}
    shows(page, hits := filled.search(**query))

    page.locator(".card[data-id='5']").get_by_label("Less like this").click()
    page.get_by_label("Position").fill("0.8")
    page.get_by_label("Filter", exact=True).fill('kind=odd, kind!="a,b=c", number<10')
    page.keyboard.press("Enter")
    disliked = next(Stored(5, hit.box) for hit in hits if hit.id == 5)
    query |= {"weights": Weights(0.5, 0.5, 0.8), "where": ["kind=odd", "number<10"]}
    shows(page, filled.search(**query, negative=disliked))
    page.reload()
    page.get_by_label("Remove example 1 from “Less like”").click()
    shows(page, hits := filled.search(**query))

    page.get_by_role("button", name="Why it matched").last.click()
    similarity = page.locator("#why progress").first.evaluate("bar => bar.value")
    assert similarity == pytest.approx(hits[-1].matches[0].similarity)


def test_by_keyboard_alone(page, url, filled):
    page.goto(url)
    settle(page)
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    shows(page, filled.search(Stored(0), limit=24))
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    assert box_of(page) == (56, 32, 96, 70)
    shows(page, filled.search(Stored(0), box_of(page), 24))

    vote = page.locator(".card[data-id='3']").get_by_label("Less like this")
    vote.press("Enter")
    expect(vote).to_have_attribute("aria-pressed", "true")
    expect(vote).to_be_focused()


@pytest.mark.parametrize(
    "event", ["DragEvent('drop', {dataTransfer})", "ClipboardEvent('paste', {clipboardData})"]
)
def test_drop_and_paste(page, url, filled, event):
    page.goto(url)
    script = """bytes => {
        const dataTransfer = new DataTransfer(), clipboardData = dataTransfer;
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "photo.jpg"));
        dispatchEvent(new EVENT);
    }"""
    photo = Path(filled.get(7).path).read_bytes()
    page.evaluate(script.replace("EVENT", event), [*photo])
    shows(page, filled.search(photo, limit=24))


def test_each_failure_has_a_way_out(page, url):
    page.goto(f"{url}#upload=lost")
    expect(page.locator("#notice")).to_contain_text("Choose that image again")
    page.set_input_files("#file", UPLOAD | {"buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("Not an image")
    page.get_by_role("button", name="Back to the collection").click()

    page.get_by_label("Filter", exact=True).fill("kind=none")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Nothing passes this filter")
    page.route("**/images?*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Clear the filter").click()
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".card")).to_have_count(13)


def test_with_a_key_from_empty_to_awkward_names_and_a_second_page(page, tmp_path):
    with ImageIndex.open(tmp_path / "store") as index, serving(index, key="right") as client:
        page.goto(str(client.base_url))
        for key, answer in (("wrong", "not accepted"), ("right", "This collection is empty")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#notice")).to_contain_text(answer)

        odd = ImageRecord(save(scene(1), tmp_path / f"{MARKUP}.jpg"), 2**64 - 1, {MARKUP: MARKUP})
        index.ingest([odd, *(ImageRecord(scene(n, (32, 32)), n) for n in range(60))], workers=0)
        page.reload()
        page.get_by_role("button", name="Show more").click()
        expect(page.locator(".card")).to_have_count(61)
        page.get_by_label(f"Search from {MARKUP}.jpg").click()
        expect(page.locator("#query-name")).to_have_text(f"{MARKUP}.jpg")
        page.locator(f".card[data-id='{odd.id}']:has(img[src^='blob:'])").get_by_label("Why").click()
        expect(page.locator("#why dd").last).to_have_text(MARKUP)
        assert page.locator("img[src=x], #why b").count() == 0


def test_a_finger_at_phone_width_and_nothing_from_elsewhere(browser, url, filled):
    page = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
    page.goto(f"{url}#id=phone")
    settle(page)
    left, top, right, bottom = badge_on_screen(page, "#stage").tolist()
    touch = page.context.new_cdp_session(page)
    for kind, points in (("Start", [(right, bottom)]), ("Move", [(left, top)]), ("End", [])):
        fingers = [{"x": x, "y": y} for x, y in points]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    page.wait_for_url("**box=*")
    assert box_of(page) == pytest.approx(BADGE, abs=7)
    shows(page, filled.search(Stored("phone"), box_of(page), 24))
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto(f"{url}docs")
    expect(page.locator("#operations section", has_text="POST /rerank")).to_contain_text(
        "JSON text, required"
    )
    expect(page.locator("#Hit")).to_contain_text("score")
    assert [address for address in addresses if not address.startswith(url)] == []


def test_the_search_box_looks_in_the_pictures_where_the_index_reads_words(page, tmp_path):
    marked = painted(scene(1) // 4 + 96, "red", (0, 3), (2, 1))
    records = [
        ImageRecord(save(marked, tmp_path / "marked.png"), "marked"),
        ImageRecord(save(scene(2) // 4 + 96, tmp_path / "plain.png"), "plain", {"title": "red herring"}),
    ]
    with (
        ImageIndex.open(tmp_path / "store", profile=["visual", ColourWords()]) as index,
        serving(index) as client,
    ):
        index.ingest(records, workers=0)
        page.goto(f"{client.base_url}/")
        settle(page)
        page.get_by_label("Words", exact=True).fill("red")
        page.keyboard.press("Enter")
        shows(page, index.search(Words("red")))
        expect(page.locator(".card[data-id=marked] .marks rect")).to_have_count(2)
        page.get_by_label("Where to look").select_option("text")
        shows(page, index.search(text="red"))
        page.go_back()
        shows(page, index.search(Words("red")))
        expect(page.get_by_label("Where to look")).to_have_value("words")
