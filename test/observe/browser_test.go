package observe

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"catalogsync/test/harness"
)

const desktop, phone = 1280, 375

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(harness.Tool(t, "chromium", "install Debian's chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.look(desktop, "light")
	return b
}

// look sets the window's width, and the colour scheme.
func (b browser) look(width int64, scheme string) {
	b.t.Helper()
	harness.Check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800)))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	harness.Check(b.t, err)
}

// load does something that leads to another page, and waits for that page.
func (b browser) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, action)
	harness.Check(b.t, err)
}

func (b browser) open(url string) {
	b.t.Helper()
	b.load(chromedp.Navigate(url))
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) search(selector, words string) {
	b.t.Helper()
	b.load(chromedp.SendKeys(chromedp.CSS(selector), words+"\r"))
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	harness.Check(b.t, err)
	return value
}

// texts returns the text of each element that matches.
func (b browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(`+strconv.Quote(selector)+`)].map(e => e.textContent.trim())`)
}

func (b browser) expect(selector string, want ...string) {
	b.t.Helper()
	if got := b.texts(selector); !slices.Equal(got, want) {
		b.t.Errorf("%s holds %q, want %q", selector, got, want)
	}
}

func (b browser) text() string {
	b.t.Helper()
	return evaluate[string](b, `document.body.innerText`)
}

// checkLayout wants every image drawn, nothing from another origin, and no sideways scrolling.
// With CATALOGSYNC_SCREENSHOTS set to a folder, it leaves a picture there.
func (b browser) checkLayout(name string) {
	b.t.Helper()
	faults := evaluate[[]string](b, `(async () => {
		const faults = [], page = document.documentElement;
		await Promise.all([...document.images].map(image => {
			image.loading = "eager";
			return image.decode().catch(() => faults.push("broken image " + image.src));
		}));
		for (const {name} of performance.getEntriesByType("resource"))
			if (new URL(name).origin !== location.origin) faults.push("loaded " + name);
		if (page.scrollWidth > page.clientWidth) faults.push("the page is " + page.scrollWidth + " pixels wide");
		return faults;
	})()`)
	if len(faults) > 0 {
		b.t.Errorf("%s: %q", name, faults)
	}
	if dir := os.Getenv("CATALOGSYNC_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		harness.Check(b.t, err)
		harness.WriteFile(b.t, filepath.Join(dir, name+".png"), string(picture))
	}
}

// unfold opens all that the page has folded.
func (b browser) unfold() {
	b.t.Helper()
	evaluate[int](b, `[...document.querySelectorAll("details")].map(e => e.open = true).length`)
}

// topOf returns how many pixels down the page an element starts.
func (b browser) topOf(selector string) float64 {
	b.t.Helper()
	return evaluate[float64](b, `document.querySelector(`+strconv.Quote(selector)+`).getBoundingClientRect().top + scrollY`)
}

// focusAndEnter follows a link by the keyboard.
func focusAndEnter(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(chromedp.CSS(selector), "\r")
}

// awaitRefresh waits until the page has loaded itself again.
func (b browser) awaitRefresh() {
	b.t.Helper()
	b.load(chromedp.Sleep(0))
}
