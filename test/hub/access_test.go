package hub_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/internal/testutil/clitest"
)

const token = "open-sesame"

var guarded = []string{
	"POST /events/t", "POST /dev/events/t", "POST /command/dataset/data/create", "GET /", "GET /api/hub", "GET /api/jobs", "GET /api/jobs/x/rows",
	"GET /api/jobs/x/rejects", "POST /api/jobs/x/cancel", "POST /api/uploads", "POST /api/fetches", "POST /api/uploads/x/import", "GET /unknown",
}

func TestOtherAddressesNeedAToken(t *testing.T) {
	for _, address := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		if run := clitest.Run(t, t.TempDir(), "", "serve", "--listen", address); run.Status != 2 || !strings.Contains(run.Stderr, "a token is needed") {
			t.Errorf("%s: %+v", address, run)
		}
	}
}

func TestToken(t *testing.T) {
	t.Setenv("DATASTASH_TOKEN", token)
	h := serve(t)
	for _, request := range guarded {
		h.want(401, "oken", request, `{"a":1}`)
		h.want(401, "oken", request+"?token=open", `{"a":1}`, "Authorization", "Bearer ")
	}
	h.want(404, "no file", "POST /dryrun", "")
	h.want(200, "", "POST /events/t?token="+token, `{"a":1}`)
	h.want(200, "", "POST /events/t", `{"a":2}`, "Authorization", "bearer "+token, "Host", "hub.example.com")
	equal(t, h.query("SELECT * FROM t"), "1\n2")

	const form = "application/x-www-form-urlencoded"
	h.want(401, "That is not this server", "POST /signin", "token=open", "Content-Type", form)
	for _, a := range []answer{h.want(303, "", "POST /signin", "token="+token, "Content-Type", form), h.want(303, "", "GET /?token="+token, "")} {
		cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || strings.Contains(cookie.Value+a.header.Get("Location"), token) {
			t.Fatalf("%v: %v", err, a.header)
		}
		h.want(200, "", "GET /api/jobs", "", "Cookie", cookie.Name+"="+cookie.Value)
		h.want(401, "", "GET /api/jobs", "", "Cookie", cookie.Name+"=9"+cookie.Value)
		h.want(403, "other sites", "POST /events/t", `{"a":3}`, "Cookie", cookie.Name+"="+cookie.Value, "Origin", "http://127.0.0.1:1")
	}
	if strings.Contains(h.Stderr.String(), token) {
		t.Error(h.Stderr.String())
	}
}

func TestWithoutATokenOnlyLocalRequestsCount(t *testing.T) {
	h, behindProxy := serve(t), serve(t, "--public-url", "https://hub.example.com")
	for _, request := range guarded {
		h.want(403, "--token", request, `{"a":1}`, "Host", "localhost.example.com:8080") // a name that was pointed at loopback
		h.want(403, "--token", request, `{"a":1}`, "X-Forwarded-For", "198.51.100.7")
		behindProxy.want(403, "--token", request, `{"a":1}`)
		if request != "GET /" {
			h.want(403, "other sites", request, `{"a":1}`, "Sec-Fetch-Site", "cross-site")
			h.want(403, "other sites", request, `{"a":1}`, "Sec-Fetch-Site", "same-site")
		}
	}
	h.want(403, "other sites", "POST /events/t", `{"a":1}`, "Origin", "null")
	for _, host := range []string{"localhost:8080", "LOCALHOST", "[::1]:8080"} {
		h.want(200, "", "POST /events/t", `{"a":2}`, "Host", host, "Origin", "http://"+host)
	}
	equal(t, h.query("SELECT * FROM t"), "2\n2\n2")
	if a := h.want(200, "datastash", "GET /", "", "Sec-Fetch-Site", "cross-site"); !strings.Contains(a.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Error("the page may be framed")
	}
}

func TestTLS(t *testing.T) {
	// httptest has a certificate for 127.0.0.1, and a client that trusts it.
	lender, dir := httptest.NewTLSServer(nil), t.TempDir()
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	clitest.Write(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	clitest.Write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	h := serveIn(t, dir, "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--token", token)
	h.client.Transport = lender.Client().Transport
	h.want(200, `"rows":1`, "POST /events/t?token="+token, `{"a":1}`)
	if a := h.want(303, "", "GET /?token="+token, ""); !strings.HasPrefix(h.url, "https://") || !strings.Contains(a.header.Get("Set-Cookie"), "Secure") {
		t.Errorf("%s: %v", h.url, a.header)
	}
	if run := clitest.Run(t, dir, "", "serve", "--listen", "127.0.0.1:0", "--tls-cert", "key.pem", "--tls-key", "key.pem"); run.Status != 1 || !strings.Contains(run.Stderr, "--tls-cert") {
		t.Errorf("%+v", run)
	}
}

func fetch(place string) string { return `{"url":` + strconv.Quote(place) + `}` }

// fileServer serves a table on a loopback address, and counts its connections.
func fileServer(t *testing.T, host string) (url string, connections *atomic.Int64) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skip(err)
	}
	connections = new(atomic.Int64)
	server := &http.Server{
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := r.FormValue("to"); to != "" {
				http.Redirect(w, r, to, http.StatusFound)
			} else if r.Referer() == "" {
				io.WriteString(w, "id,name\n1,Oak\n")
			}
		}),
	}
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String(), connections
}

func TestURLsCannotReachLoopback(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	url, connections := fileServer(t, "127.0.0.1")
	t.Run("by default", func(t *testing.T) {
		h := serve(t)
		for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
			h.want(400, "not a public address", "POST /api/fetches", fetch(strings.Replace(url, "127.0.0.1", host, 1)+"/a.csv"))
		}
		equal(t, connections.Load(), 0)
	})
	t.Run("after a redirect", func(t *testing.T) {
		h := serve(t, "--allow-network", "127.0.0.1")
		if a := h.want(200, `"size":14`, "POST /api/fetches", fetch(url+"/a.csv?token=hunter2&to=/b.csv")); strings.Contains(a.body, "hunter2") {
			t.Error(a.body)
		}
		clitest.Write(t, h.dir, "private.csv", "a\n1\n")
		h.want(400, "unsupported protocol", "POST /api/fetches", fetch(url+"/?to=file://"+filepath.ToSlash(h.dir)+"/private.csv"))
		other, otherConnections := fileServer(t, "127.0.0.2")
		h.want(400, "127.0.0.2 is not a public address", "POST /api/fetches", fetch(url+"/?to="+other))
		equal(t, otherConnections.Load(), 0)
	})
}

func TestPathsStayUnderRoots(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	clitest.Write(t, root, "a.csv", "a\n1\n")
	clitest.Write(t, outside, "b.csv", "a\n1\n")
	if err := os.Symlink(outside, filepath.Join(root, "link")); err != nil {
		t.Skip(err)
	}
	serve(t).want(400, "must lie under", "POST /api/fetches", fetch(filepath.Join(root, "a.csv")))
	h := serve(t, "--root", root)
	h.want(200, `"name":"a.csv"`, "POST /api/fetches", fetch(filepath.Join(root, "a.csv")))
	for _, path := range []string{outside + "/b.csv", "file://" + outside + "/b.csv", root + "/link/b.csv", root, "-", "hub.db",
		fmt.Sprintf("%s/../%s/b.csv", root, filepath.Base(outside))} {
		h.want(400, "under", "POST /api/fetches", fetch(path))
	}
}
