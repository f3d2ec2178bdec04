package connectors_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

const withTLS = ` ssl_enabled => true ssl_certificate => "cert.pem" ssl_key => "key.pem" `

// certify writes cert.pem and key.pem for 127.0.0.1, and returns a config for either end.
func certify(t *testing.T, dir string) *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	clitest.Write(t, dir, "cert.pem", string(certPEM))
	clitest.Write(t, dir, "key.pem", string(keyPEM))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{must(tls.X509KeyPair(certPEM, keyPEM))}}
}

func listen(t *testing.T, addr string) (l net.Listener, port string) {
	l = must(net.Listen("tcp", addr))
	l.(*net.TCPListener).SetDeadline(time.Now().Add(2 * time.Minute))
	t.Cleanup(func() { l.Close() })
	_, port, _ = net.SplitHostPort(l.Addr().String())
	return l, port
}

// gate is a destination that takes no row until it is opened.
type gate struct {
	// output is the config's output section.
	output string
	// reached is set by the first request.
	reached atomic.Bool
	open    func()

	mu    sync.Mutex
	taken []string
}

func newGate(t *testing.T) *gate {
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.reached.Store(true)
		select {
		case <-opened:
			g.mu.Lock()
			defer g.mu.Unlock()
			g.taken = append(g.taken, split(string(body))...)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	g.output = ` output { http { url => "` + server.URL + `" http_method => post format => ndjson pool_max => 1 mapping => { "m" => "%{message}" } } }`
	return g
}

func (g *gate) messages() (rows []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, line := range g.taken {
		rows = append(rows, strings.TrimSuffix(strings.TrimPrefix(line, `{"m":"`), `"}`))
	}
	return rows
}

// unanswered fails if answer comes while the gate is shut.
func unanswered[T any](r *run, g *gate, answer <-chan T) {
	t := r.t
	t.Helper()
	r.await("the first request", g.reached.Load)
	select {
	case v := <-answer:
		t.Fatalf("answered before delivery: %v", v)
	case <-time.After(300 * time.Millisecond):
	}
}
