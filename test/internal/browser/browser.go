// Package browser drives a real headless Chromium as a person would: by what the page says.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/belfryhq/belfry/internal/testkit/need"
)

const patience = 30 * time.Second

// Browser has a new profile. A step that fails ends the test.
type Browser struct {
	testing.TB
	Ctx context.Context

	mu     sync.Mutex
	errors []string
}

// New starts one that reaches nothing but loopback, whatever a page or a redirect says.
func New(t testing.TB) *Browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(need.Program(t, "chromium", "apt-get install chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1360, 900),
		chromedp.IgnoreCertErrors, // proxies have httptest's certificate
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 20*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &Browser{TB: t, Ctx: ctx}
	Do(b, chromedp.Steps())
	messages, questions := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	go func() {
		for m := range messages {
			if m.Type == "error" || m.IsException() {
				b.note(m.Text + " at " + m.URL)
			}
		}
	}()
	go func() {
		for q, err := range questions {
			if err == nil && q.Type != "beforeunload" {
				b.note("a script opened a dialog: " + q.Message)
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	}()
	return b
}

func (b *Browser) note(message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.errors = append(b.errors, message)
}

// Errors returns those in the browser's console so far.
func (b *Browser) Errors() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.errors
}

// Do runs an action.
func Do[T any](b *Browser, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.Ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// Eval returns the value of an expression, or of its promise.
func Eval[T any](b *Browser, expression string) T {
	b.Helper()
	return Do(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// await evaluates an expression until it is not null. Errors are passed over, as the page may be changing.
func await[T any](b *Browser, what, expression string) T {
	b.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[*T]("document.readyState === 'complete' ? ("+expression+") : null")); err == nil && value != nil {
			return *value
		}
	}
	b.Photograph("failed-" + strings.ReplaceAll(b.Name(), "/", "-"))
	b.Fatalf("gave up waiting for %s at %s; errors %q:\n%s", what, b.Location(), b.Errors(), b.Text())
	panic("unreachable")
}

// Until waits for an expression to be true.
func (b *Browser) Until(expression string) {
	b.Helper()
	await[bool](b, expression, "("+expression+") ? true : null")
}

func quoted(text string) string {
	literal, _ := json.Marshal(text)
	return string(literal)
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.Helper()
	Do(b, chromedp.Navigate(url))
}

// Location returns the page's URL.
func (b *Browser) Location() string { return Do(b, chromedp.Location()) }

// Text returns what the page shows.
func (b *Browser) Text() string { return Eval[string](b, "document.body.innerText") }

// IsAt waits for a URL.
func (b *Browser) IsAt(url string) {
	b.Helper()
	b.Until("location.href === " + quoted(url))
}

// Sees waits until the page shows the texts.
func (b *Browser) Sees(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.Until("document.body.innerText.includes(" + quoted(text) + ")")
	}
}

// shown lists the elements that match a selector and can be used, which in front of a dialog are its own.
func shown(selector string) string {
	return fmt.Sprintf("[...(document.querySelector('dialog[open]') ?? document).querySelectorAll(%s)].filter(e => e.checkVisibility())", quoted(selector))
}

// Click clicks with the mouse on the last link, button, label or summary that has the text, or that name for screen readers.
func (b *Browser) Click(text string) {
	b.Helper()
	b.click(text, fmt.Sprintf("%s.findLast(e => (e.ariaLabel ?? (e.querySelector('strong') ?? e).innerText?.trim()) === %s)",
		shown("a, button, label, summary, [type=checkbox]"), quoted(text)))
}

// ClickOn clicks with the mouse on the first element that a selector finds.
func (b *Browser) ClickOn(selector string) {
	b.Helper()
	b.click(selector, shown(selector)+"[0]")
}

func (b *Browser) click(what, element string) {
	b.Helper()
	at := await[[2]float64](b, "something to click, "+what, `(e => {
		if (!e || document.querySelector('.htmx-request')) return null;
		e.scrollIntoView({block: 'center'});
		const r = e.getBoundingClientRect(), at = [r.x + r.width / 2, r.y + r.height / 2];
		return e.contains(document.elementFromPoint(...at)) ? at : null;
	})(`+element+")")
	Do(b, chromedp.MouseClickXY(at[0], at[1]))
}

// Fill gives the input with that name a value, as if it had been typed or chosen.
func (b *Browser) Fill(name, value string) {
	b.Helper()
	b.FillIn("[name="+quoted(name)+"]", value)
}

// FillIn is Fill by selector.
func (b *Browser) FillIn(selector, value string) {
	b.Helper()
	await[bool](b, "an input "+selector, fmt.Sprintf(`(e => {
		if (!e) return null;
		e.focus();
		e.value = %s;
		for (const type of ['input', 'change']) e.dispatchEvent(new Event(type, {bubbles: true}));
		return true;
	})(%s[0])`, quoted(value), shown(selector)))
}

// Photograph saves the whole page in the folder BELFRY_TEST_SCREENSHOTS, if that is set.
func (b *Browser) Photograph(name string) {
	if dir := os.Getenv("BELFRY_TEST_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), Do(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.Fatal(err)
		}
	}
}
