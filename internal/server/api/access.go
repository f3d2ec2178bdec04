package api

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"datastash/internal/server/webui"
)

// access decides who may make a request.
//
// With a token, the token decides. Without one the server is on loopback, and
// trusts whoever can reach it by a name that means this machine: a site whose
// own name has been pointed at 127.0.0.1 still sends that name as the Host.
type access struct {
	Config
	tokens   *tokenVerifier
	sessions sessionStore
	// cookie differs between servers, because one host's ports share cookies.
	cookie string
}

func newAccess(c Config, address net.Addr) *access {
	_, port, _ := net.SplitHostPort(address.String())
	tokens := newTokenVerifier(c.Token, c.Log)
	return &access{Config: c, tokens: tokens, sessions: sessionStore{c.SessionDir, tokens.expected[:]}, cookie: "datastash_" + port}
}

// sameSite refuses what another site asks of the user's browser, other than to
// follow a link to the page.
func (a *access) sameSite(next http.Handler) http.Handler {
	writes := http.NewCrossOriginProtection()
	if u, _ := url.Parse(a.PublicURL); u.Host != "" {
		_ = writes.AddTrustedOrigin(u.Scheme + "://" + u.Host) // Config.Check has vetted it
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site")
		foreignRead := (site == "cross-site" || site == "same-site") && r.URL.Path != "/"
		if foreignRead || writes.Check(r) != nil {
			sendError(w, http.StatusForbidden, "requests from other sites are refused")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// guard passes on the requests that are allowed.
func (a *access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.Token == "" && (a.PublicURL != "" || proxied(r) || !isLoopbackName(r.Host)):
			sendError(w, http.StatusForbidden, "without a token this server answers only /dryrun, and direct requests to localhost; start it with --token")
		case a.Token == "":
			next.ServeHTTP(w, r)
		case !a.hasSession(r): // A session is never throttled.
			a.requireToken(w, r, next)
		case isSignInLink(r):
			redirectToPage(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isSignInLink reports whether r asks for the page with a token in its URL. The
// response is a redirect, which takes the token out of the address bar.
func isSignInLink(r *http.Request) bool { return r.URL.Path == "/" && r.URL.Query().Get("token") != "" }

func (a *access) requireToken(w http.ResponseWriter, r *http.Request, next http.Handler) {
	status := a.tokens.verifyTokens(r.RemoteAddr, time.Now(), getHeaderToken(r), r.URL.Query().Get("token"))
	switch {
	case status == tokenValid && isSignInLink(r):
		a.startSession(w, r)
	case status == tokenValid:
		next.ServeHTTP(w, r)
	case r.URL.Path == "/":
		sendSignInForm(w, status)
	case status == tokenThrottled:
		setRetryAfter(w)
		sendError(w, http.StatusTooManyRequests, "too many wrong tokens from this address; check the token and retry later")
	default:
		w.Header().Set("WWW-Authenticate", "Bearer")
		sendError(w, http.StatusUnauthorized, "the token is missing or wrong; send it as ?token= or in the Authorization header")
	}
}

func sendSignInForm(w http.ResponseWriter, status tokenStatus) {
	switch status {
	case tokenThrottled:
		setRetryAfter(w)
		webui.SendSignInForm(w, http.StatusTooManyRequests, "Too many wrong tokens came from this address. Try again in a few seconds.")
	case tokenWrong:
		webui.SendSignInForm(w, http.StatusUnauthorized, "That is not this server's token.")
	default:
		webui.SendSignInForm(w, http.StatusUnauthorized, "")
	}
}

func setRetryAfter(w http.ResponseWriter) {
	w.Header().Set("Retry-After", strconv.Itoa(int(wrongTokenInterval.Seconds())))
}

func proxied(r *http.Request) bool {
	h := r.Header
	return h["Forwarded"] != nil || h["X-Forwarded-For"] != nil || h["X-Forwarded-Host"] != nil || h["X-Real-Ip"] != nil
}

// isLoopbackName reports whether a Host header can only mean this machine.
func isLoopbackName(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return name == "localhost"
}

// getHeaderToken also takes the token as a password, for clients that can only
// be given a base URL.
func getHeaderToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return token
	}
	_, password, _ := r.BasicAuth()
	return password
}

func (a *access) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(a.cookie)
	return err == nil && a.sessions.isValid(cookie.Value, time.Now())
}

func (a *access) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxHeaderBytes)
	status := a.tokens.verifyTokens(r.RemoteAddr, time.Now(), strings.TrimSpace(r.PostFormValue("token")))
	if status == tokenValid {
		a.startSession(w, r)
	} else {
		sendSignInForm(w, status)
	}
}

func (a *access) startSession(w http.ResponseWriter, r *http.Request) {
	// The new cookie replaces the old one, whose session could then never be signed out.
	err := a.endSession(r)
	var id string
	if err == nil {
		id, err = a.sessions.createSession(time.Now())
	}
	if err != nil {
		a.Log.Printf("cannot store a session: %v", err)
		webui.SendSignInForm(w, http.StatusInternalServerError, "The server cannot store the session. Its log has the cause.")
		return
	}
	a.setCookie(w, r, id, int(sessionLifetime.Seconds()))
	redirectToPage(w)
}

// endSession deletes the session that r's cookie names, if there is one.
func (a *access) endSession(r *http.Request) error {
	cookie, err := r.Cookie(a.cookie)
	if err != nil {
		return nil
	}
	return a.sessions.deleteSession(cookie.Value)
}

func (a *access) signOut(w http.ResponseWriter, r *http.Request) {
	if err := a.endSession(r); err != nil {
		a.Log.Printf("cannot delete a session: %v", err)
		sendError(w, http.StatusInternalServerError, "the session could not be ended; the server's log has the cause")
		return
	}
	a.setCookie(w, r, "", -1)
	redirectToPage(w)
}

func (a *access) setCookie(w http.ResponseWriter, r *http.Request, sessionID string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: a.cookie, Value: sessionID, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(a.PublicURL, "https:"),
	})
}

func redirectToPage(w http.ResponseWriter) {
	// Relative, so that it holds behind a proxy that adds a path.
	w.Header().Set("Location", "./")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusSeeOther)
}
