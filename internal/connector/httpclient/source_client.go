package httpclient

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"datastash/internal/config/tlsconfig"
)

// SourceOptions say how to request the URLs that an import reads.
type SourceOptions struct {
	Header http.Header
	OAuth2 OAuth2
	TLS    tlsconfig.Client
}

// NewSourceClient is NewDownloadClient with credentials. Only the origins of urls get the
// headers, the token and the client certificate, whatever a redirect or a link says.
func NewSourceClient(o SourceOptions, urls []string, log *slog.Logger) (_ *http.Client, err error) {
	client := NewDownloadClient()
	trusted := client.Transport.(*http.Transport)
	if trusted.TLSClientConfig, err = o.TLS.ForURLs(); err != nil {
		return nil, err
	}
	untrusted := trusted.Clone()
	untrusted.TLSClientConfig.Certificates = nil
	t := &sourceTransport{trusted: trusted, untrusted: untrusted, header: o.Header, tokens: newTokenSource(o.OAuth2, trusted, log)}
	for _, text := range urls {
		if u, err := ParseURL(text); err == nil {
			t.origins = append(t.origins, FormatOrigin(u))
		}
	}
	client.Transport = t
	return client, nil
}

// sourceTransport adds credentials to requests without a body.
type sourceTransport struct {
	trusted, untrusted http.RoundTripper
	origins            []string
	header             http.Header
	tokens             *tokenSource
}

func (t *sourceTransport) RoundTrip(original *http.Request) (*http.Response, error) {
	if !slices.Contains(t.origins, FormatOrigin(original.URL)) {
		return t.untrusted.RoundTrip(original)
	}
	for renewalCount := 0; ; renewalCount++ {
		request := original.Clone(original.Context())
		maps.Copy(request.Header, t.header)
		if host := t.header.Get("Host"); host != "" {
			request.Host = host
		}
		token, err := t.tokens.authorize(request.Context(), &request.Header)
		if err != nil {
			return nil, err
		}
		response, err := t.trusted.RoundTrip(request)
		if err != nil || !t.tokens.shouldRetry(token, response.StatusCode, renewalCount) {
			return response, err
		}
		io.CopyN(io.Discard, response.Body, statusOnlyBytes) // only to keep the connection
		response.Body.Close()
	}
}
