package httpclient

import (
	"context"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// startTLSServer returns a client that trusts a new server, and a small request to it.
func startTLSServer(t testing.TB, useFasthttp bool, handler http.HandlerFunc) (*Client, *Request) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	client, err := New(nil, Defaults())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.closeIdleConnections)
	client.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	client.transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	if useFasthttp {
		u, _ := ParseURL(server.URL)
		client.enableFasthttp(u)
	}
	return client, &Request{Method: http.MethodPost, URL: server.URL + "/rows", Body: []byte(`{"id":1}`), StatusOnly: true}
}

func TestFasthttpSendsOverTLS(t *testing.T) {
	client, request := startTLSServer(t, true, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) != `{"id":1}` || r.URL.Path != "/rows" {
			t.Errorf("the server got %q at %s", body, r.URL.Path)
		}
	})
	response, err := client.Try(t.Context(), request)
	if err != nil || !response.OK() || client.fasthttp.client.ConnsCount() != 1 {
		t.Errorf("got %+v, %v; expected status 200 through fasthttp", response, err)
	}
}

func TestFasthttpReturnsWhenContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, request := startTLSServer(t, true, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	_, err := client.Try(ctx, request)
	if err == nil || !strings.Contains(err.Error(), context.Canceled.Error()) {
		t.Errorf("got %v, expected a cancellation", err)
	}
}

// BenchmarkSmallPost includes the server's time, which is the same for both clients.
func BenchmarkSmallPost(b *testing.B) {
	for name, useFasthttp := range map[string]bool{"fasthttp": true, "net-http": false} {
		b.Run(name, func(b *testing.B) {
			client, request := startTLSServer(b, useFasthttp, func(http.ResponseWriter, *http.Request) {})
			for b.Loop() {
				if _, err := client.Try(b.Context(), request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
