package sso_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/belfryhq/belfry/test/internal/browser"
)

type visitor struct{ *browser.Browser }

func newVisitor(t *testing.T) visitor { return visitor{browser.New(t)} }

// submit clicks the link or button that has the text, and waits for the next page.
func (b visitor) submit(text string) {
	b.Helper()
	browser.Eval[bool](b.Browser, "window.left = true")
	b.Click(text)
	b.Until("!window.left")
}

// hasAssets checks that the page's scripts and styles came through the proxy.
func (b visitor) hasAssets() {
	b.Helper()
	b.Until(`!!window.htmx && document.styleSheets.length > 0 && [...document.querySelectorAll('link[rel=stylesheet]')].every(l => l.sheet?.cssRules.length > 0)`)
}

// triggers calls the API and checks the status of the reply. It calls from the
// site's own page, which must get none of the cookies.
func (b visitor) triggers(s site, want int) {
	b.Helper()
	before := b.Location()
	b.Open(s.URL)
	b.Sees("cookies: []")
	call := fmt.Sprintf(`fetch(%q, {
		method: 'POST', headers: {'Content-Type': 'application/json'}, body: '{"executor": "shop", "job": "count-orders"}',
	}).then(reply => reply.status)`, s.Belfry+"/belfry.v1.RunService/Trigger")
	if got := browser.Eval[int](b.Browser, call); got != want {
		b.Fatalf("triggering gave the status %d instead of %d", got, want)
	}
	b.Open(before)
}

// cookies returns Belfry's, having checked that all are kept from scripts, plain HTTP and the rest of the site.
func (b visitor) cookies() (names []string) {
	b.Helper()
	all, err := chromedp.Call(b.Ctx, storage.GetCookies, storage.GetCookiesParams{})
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range all.Cookies {
		if c.Domain == "localhost" { // the provider's
			continue
		}
		names = append(names, c.Name)
		if !c.Secure || !c.HTTPOnly || !strings.HasPrefix(c.Path+"/", browser.Prefix+"/") || c.SameSite != network.CookieSameSiteLax {
			b.Errorf("cookie %s: path %s, Secure %v, HttpOnly %v, SameSite %q", c.Name, c.Path, c.Secure, c.HTTPOnly, c.SameSite)
		}
	}
	return names
}
