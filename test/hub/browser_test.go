package hub_test

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"datastash/internal/testutil/clitest"
)

var shots = flag.String("shots", "", "save screenshots of the page in this `folder`")

// browser is a headless Chromium that can reach nothing but 127.0.0.1.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	clitest.SkipIfShort(t, "starts a browser")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(clitest.RequireExecutable(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); giveUp(); listening.Wait() })
	b.look(desktop, "light")
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && (message.IsException() || strings.Contains(message.String(), "Content Security Policy")) {
				t.Errorf("the page's console: %s", message)
			}
		}
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the value of an expression as text, or the error while a page is loading.
func (b browser) eval(expression string) string {
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return text
}

// see waits until the first element that a selector finds shows a text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	var last string
	defer func() {
		if !strings.Contains(last, text) {
			b.t.Logf("%s shows %q, on the page:\n%s", selector, last, b.eval("document.body.innerText"))
		}
	}()
	clitest.Await(b.t, text, func() bool {
		time.Sleep(30 * time.Millisecond) // or the asking starves the browser
		last = b.eval(fmt.Sprintf(`[document.querySelector(%q)].map(e => e?.checkVisibility() && !document.querySelector("[aria-busy=true]") ? e.innerText : "")`, selector))
		return strings.Contains(last, text)
	})
}

// press sends keys to an element as a user of the keyboard would, replacing any text in it.
func (b browser) press(selector, keys string) {
	b.t.Helper()
	equal(b.t, b.eval(fmt.Sprintf(`[document.querySelector(%q)].map(e => (e.focus(), e.select?.(), e === document.activeElement))`, selector)), "true")
	b.do(chromedp.KeyEvent(keys))
}

// waitFor waits until a JavaScript expression is true.
func (b browser) waitFor(expression string) {
	b.t.Helper()
	clitest.Await(b.t, expression, func() bool {
		time.Sleep(30 * time.Millisecond)
		return b.eval(expression) == "true"
	})
}

// clickSlowly presses the mouse on an element, and releases it at the same point once any preview that this causes has arrived.
func (b browser) clickSlowly(selector string) {
	b.t.Helper()
	const previewCount = `performance.getEntriesByType("resource").filter(e => e.name.endsWith("/preview")).length`
	b.waitFor(`!document.querySelector("[aria-busy=true]")`)
	var x, y float64
	center := b.eval(fmt.Sprintf(`[document.querySelector(%q)].map(e => (e.scrollIntoView({block: "center", inline: "center"}), e.getBoundingClientRect()))
		.map(r => (r.x + r.width / 2) + " " + (r.y + r.height / 2))`, selector))
	if _, err := fmt.Sscan(center, &x, &y); err != nil {
		b.t.Fatal(center)
	}
	countBefore := b.eval(previewCount)
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.waitFor(previewCount + " > " + countBefore)
	b.do(chromedp.MouseEvent("mouseReleased", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// dropFile drops a file on the page.
func (b browser) dropFile(name, content string) {
	b.eval(fmt.Sprintf(`(data => {
		data.items.add(new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], %q));
		dispatchEvent(new DragEvent("drop", {dataTransfer: data}));
	})(new DataTransfer())`, base64.StdEncoding.EncodeToString([]byte(content)), name))
}

type screen struct{ width, height int64 }

var desktop, phone = screen{1440, 840}, screen{390, 844}

func (b browser) look(s screen, scheme string) {
	b.t.Helper()
	scale := 0.5 // Painting is most of the test's work.
	if *shots != "" {
		scale = 1.5
	}
	b.do(chromedp.EmulateViewport(s.width, s.height, chromedp.EmulateScale(scale)))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// inspect checks that the view fits each screen and that every control has a name, and that no message names a flag.
func (b browser) inspect(name string) {
	b.t.Helper()
	equal(b.t, b.eval(`[...document.querySelectorAll(".notice, .advice, .notes, .reason")].map(e => e.innerText).filter(text => /\B--[a-z]/.test(text))`), "")
	equal(b.t, b.eval(`[...document.querySelectorAll("input, select, textarea, button, a, progress")]
		.filter(e => e.checkVisibility() && !e.ariaLabel && !e.labels?.length && !(e.matches("button, a") && e.textContent)).map(e => e.outerHTML)`), "")
	for _, view := range []struct {
		suffix, scheme string
		screen
	}{{"-phone", "light", phone}, {"-phone-dark", "dark", phone}, {"-dark", "dark", desktop}, {"", "light", desktop}} {
		if view.scheme == "dark" && *shots == "" {
			continue // Colors do not change the layout.
		}
		b.look(view.screen, view.scheme)
		if b.eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			b.t.Errorf("%s%s is wider than the screen", name, view.suffix)
		}
		if *shots == "" {
			continue
		}
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(*shots, name+view.suffix+".png"), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}
