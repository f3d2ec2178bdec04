// Package api is datastash's HTTP service, and its client.
//
// Whatever clients do, the service holds a bounded number of connections,
// uploads, running checks and results.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"datastash/internal/base/quota"
	"datastash/internal/connector/socket"
	"datastash/internal/server/hub"
	"datastash/internal/server/ingest"
	"datastash/internal/server/webui"
)

// Config is what the operator chooses.
type Config struct {
	// PublicURL is the base of the URLs in replies. Empty is the host that
	// each request names.
	PublicURL string
	// MaxUpload is the size of the largest file, compressed or decompressed.
	MaxUpload int64
	// ResultTTL is how long a result can be fetched.
	ResultTTL time.Duration
	// ClientTimeout is how long a client may keep the server waiting.
	ClientTimeout time.Duration
	// Token, if set, is needed for everything but the validation API.
	Token string
	// SessionDir is the directory that stores the page's sessions.
	SessionDir string
	// TLS, if set, has the server speak HTTPS.
	TLS *tls.Config
	// Events takes what is sent to the events API.
	Events *ingest.Store
	// Hub stands behind the page.
	Hub *hub.Hub
	// Log takes the errors that no client is told of.
	Log *log.Logger
}

// Check refuses a Config that cannot work.
func (c Config) Check() error {
	if c.MaxUpload <= 0 || c.ResultTTL <= 0 || c.ClientTimeout <= 0 {
		return errors.New("--max-upload, --result-ttl and --client-timeout must be more than 0")
	}
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token must be printable ASCII, without spaces")
	}
	if c.PublicURL == "" {
		return nil
	}
	u, err := url.Parse(c.PublicURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(c.PublicURL, "?#") {
		return errors.New("--public-url must be a plain http(s) URL, such as https://csv.example.com")
	}
	return nil
}

// CheckAddress refuses to listen beyond loopback with a missing or short token.
func (c Config) CheckAddress(address *net.TCPAddr) error {
	switch {
	case address.IP.IsLoopback():
		return nil
	case c.Token == "":
		return fmt.Errorf("other machines could reach %s, so a token is needed; set DATASTASH_TOKEN or --token", address)
	case len(c.Token) < minPublicTokenLength:
		return fmt.Errorf("other machines could reach %s, so the token must have at least %d characters; generate one with `openssl rand -hex 16`",
			address, minPublicTokenLength)
	}
	return nil
}

// Scheme is http or https.
func (c Config) Scheme() string {
	if c.TLS != nil {
		return "https"
	}
	return "http"
}

// link makes an absolute URL of a path, for the client that sent r.
func (c Config) link(r *http.Request, path string) string {
	if c.PublicURL != "" {
		return strings.TrimRight(c.PublicURL, "/") + path
	}
	if r.Host == "" { // HTTP/1.0
		return fmt.Sprintf("%s://%s%s", c.Scheme(), r.Context().Value(http.LocalAddrContextKey), path)
	}
	return c.Scheme() + "://" + r.Host + path
}

// routes lists every endpoint. Work that outlives a request ends with ctx.
func routes(ctx context.Context, c Config, address net.Addr) http.Handler {
	guarded := http.NewServeMux()
	(&eventsAPI{store: c.Events, log: c.Log, memory: quota.Quota{Limit: maxEventBytes}}).route(guarded)
	pageAPI{c}.route(guarded)

	open, access, dryrun := http.NewServeMux(), newAccess(c, address), newDryrun(ctx, c)
	open.HandleFunc("POST "+dryrunPath, dryrun.accept)
	open.HandleFunc("GET "+pollPath+"{id}", dryrun.poll)
	open.HandleFunc("GET /assets/{name}", webui.Asset)
	open.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) { redirectToPage(w) })
	open.HandleFunc("POST /signin", access.signIn)
	open.HandleFunc("POST /signout", access.signOut)
	guard := access.guard(guarded)
	return access.sameSite(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); first {
		case "dryrun", "assets", "signin", "signout":
			open.ServeHTTP(w, r)
		default:
			guard.ServeHTTP(w, r)
		}
	}))
}

// shutdownGrace is how long requests under way may go on after a stop.
const shutdownGrace = 3 * time.Second

// Serve answers requests until ctx ends, and closes tcp.
func Serve(ctx context.Context, tcp *net.TCPListener, c Config) error {
	server := &http.Server{
		Handler:           enforceMinBodyRate(routes(ctx, c, tcp.Addr()), c.ClientTimeout),
		ReadHeaderTimeout: min(c.ClientTimeout, 10*time.Second),
		IdleTimeout:       c.ClientTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          c.Log,
	}
	failed := make(chan error, 1)
	var listener net.Listener = deadlineListener{socket.Bound(tcp, maxConnections), c.ClientTimeout}
	if c.TLS != nil {
		listener = tls.NewListener(listener, c.TLS)
	}
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
