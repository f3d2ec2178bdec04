package hub_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

const formContentType = "application/x-www-form-urlencoded"

// signIn returns the Cookie header of a new session.
func (h *hub) signIn() string {
	h.t.Helper()
	response := h.want(303, "", "POST /signin", "token="+token, "Content-Type", formContentType)
	cookie, err := http.ParseSetCookie(response.header.Get("Set-Cookie"))
	if err != nil {
		h.t.Fatal(err)
	}
	return cookie.Name + "=" + cookie.Value
}

// restartHub kills the server, and starts one on the same address and state.
func (h *hub) restartHub(flags ...string) *hub {
	h.t.Helper()
	h.Stop(os.Kill)
	return serveIn(h.t, h.dir, append(flags, "--listen", strings.TrimPrefix(h.url, "http://"))...)
}

func TestSignOutEndsOnlyThatSession(t *testing.T) {
	h := serve(t, "--token", token)
	ended := h.signIn()
	kept := h.signIn()
	h.want(200, "", "GET /api/jobs", "", "Cookie", ended)
	for range 2 {
		h.want(303, "", "POST /signout", "", "Cookie", ended)
		h.want(401, "", "GET /api/jobs", "", "Cookie", ended)
	}
	h = h.restartHub("--token", token)
	h.want(401, "", "GET /api/jobs", "", "Cookie", ended)
	h.want(200, "", "GET /api/jobs", "", "Cookie", kept)

	h = h.restartHub("--token", "another-token")
	h.want(401, "", "GET /api/jobs", "", "Cookie", kept)
}

func TestSignInEndsTheSessionThatItReplaces(t *testing.T) {
	h := serve(t, "--token", token)
	replaced := h.signIn()
	h.want(303, "", "POST /signin", "token="+token, "Content-Type", formContentType, "Cookie", replaced)
	h.want(401, "", "GET /api/jobs", "", "Cookie", replaced)
}

// sendUntilThrottled returns the first response with status 429.
func sendUntilThrottled(t *testing.T, send func(attempt int) answer) answer {
	t.Helper()
	for attempt := range 200 {
		response := send(attempt)
		if response.status == 429 {
			return response
		}
		equal(t, response.status, 401)
	}
	t.Fatal("200 wrong tokens were not throttled")
	return answer{}
}

func TestWrongTokensAreThrottledAndLogged(t *testing.T) {
	for name, send := range map[string]func(h *hub, guess string) answer{
		"header": func(h *hub, guess string) answer { return h.do("GET /api/jobs", "", "Authorization", "Bearer "+guess) },
		"query":  func(h *hub, guess string) answer { return h.do("POST /events/t?token="+guess, "{}") },
		"link":   func(h *hub, guess string) answer { return h.do("GET /?token="+guess, "") },
		"form": func(h *hub, guess string) answer {
			return h.do("POST /signin", "token="+guess, "Content-Type", formContentType)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := serve(t, "--token", token)
			session := h.signIn()
			throttled := sendUntilThrottled(t, func(attempt int) answer { return send(h, fmt.Sprint("guess-", attempt)) })
			equal(t, throttled.header.Get("Retry-After"), "3")
			h.want(200, "", "GET /api/jobs", "", "Cookie", session)
			h.want(303, "", "GET /?token="+token, "", "Cookie", session)
			log := h.Stop(os.Interrupt).Stderr
			if !strings.Contains(log, "wrong token from 127.0.0.1") || !strings.Contains(log, "too many wrong tokens") || strings.Contains(log, "guess-") {
				t.Errorf("unexpected log:\n%s", log)
			}
		})
	}
}

func TestOutdatedTokenDoesNotBlockOtherSenders(t *testing.T) {
	h := serve(t, "--token", token)
	sendUntilThrottled(t, func(int) answer { return h.do("POST /events/t?token=outdated", `{"a":1}`) })
	h.want(200, "", "POST /events/t?token="+token, `{"a":2}`)
	h.signIn()
	equal(t, h.query("SELECT * FROM t"), "2")
}

func TestShortTokenIsRefusedBeyondLoopback(t *testing.T) {
	result := clitest.Run(t, t.TempDir(), "", "serve", "--listen", "0.0.0.0:0", "--token", "fifteen-letters")
	if result.Status != 2 || !strings.Contains(result.Stderr, "at least 16 characters") || strings.Contains(result.Stderr, "fifteen") {
		t.Errorf("%+v", result)
	}
}
