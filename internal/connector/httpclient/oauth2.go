package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/storage"
	"datastash/plugin"
)

const (
	// A token is renewed in the last quarter of its lifetime, or maxRenewalMargin before it expires.
	maxRenewalMargin = time.Minute
	// maxRefusedTokens is how many consecutive tokens may get only 401.
	maxRefusedTokens = 3
	// refusalTimeout is how long no token is requested after that, or after the token endpoint has refused the client.
	refusalTimeout = 30 * time.Second
	// maxRenewalsPerRequest ends the retries of a request that gets 401 while others are accepted.
	maxRenewalsPerRequest = 20
	// maxRedactedTokens is how many of the latest tokens are redacted in responses.
	maxRedactedTokens = 64
	tokenTimeout      = 30 * time.Second
)

// OAuth2 holds the options of the client credentials grant and the refresh token grant.
type OAuth2 struct {
	TokenURL     string   `json:"token_url" opt:"oauth2_token_url" doc:"The OAuth2 token endpoint. Each request then has a bearer token, which is renewed before it expires and after a 401."`
	Scopes       []string `json:"scopes,omitempty" opt:"oauth2_scope" doc:"The scopes to request."`
	ClientID     string   `json:"client_id,omitempty" opt:"oauth2_client_id" doc:"The OAuth2 client's id."`
	ClientSecret string   `json:"client_secret,omitempty" opt:"oauth2_client_secret" doc:"The OAuth2 client's secret."`
	RefreshToken string   `json:"refresh_token,omitempty" opt:"oauth2_refresh_token" doc:"Selects the refresh token grant instead of client credentials."`
}

// check validates the options of a plugin.
func (o OAuth2) check() error {
	if o.TokenURL == "" {
		if len(o.Scopes) > 0 || cmp.Or(o.ClientID, o.ClientSecret, o.RefreshToken) != "" {
			return errors.New("the oauth2 options need oauth2_token_url")
		}
		return nil
	}
	if _, err := ParseURL(o.TokenURL); err != nil {
		return plugin.BadOption("oauth2_token_url", "oauth2_token_url: %v", err)
	}
	if !o.HasCredentials() {
		return plugin.BadOption("oauth2_token_url", "oauth2_token_url needs oauth2_client_id, and oauth2_client_secret or oauth2_refresh_token").
			WithHint(`for example, oauth2_client_secret => "${DATASTASH_OAUTH2_CLIENT_SECRET}"`)
	}
	return nil
}

// HasCredentials reports whether o suffices for one of the grants.
func (o OAuth2) HasCredentials() bool {
	return o.ClientID != "" && cmp.Or(o.ClientSecret, o.RefreshToken) != ""
}

type accessToken struct {
	// header is the value of Authorization.
	header []string
	// renewAt is zero if the lifetime is unknown.
	issuedAt, renewAt time.Time
}

func (t *accessToken) isUsable() bool {
	return t != nil && (t.renewAt.IsZero() || time.Now().Before(t.renewAt))
}

// tokenSource shares one access token among all connections. Unlike oauth2.ReuseTokenSource,
// it can discard a token that the server has refused.
type tokenSource struct {
	options OAuth2
	client  *http.Client
	log     *slog.Logger
	current atomic.Pointer[accessToken]
	// refusedCount counts the tokens discarded since the last response other than 401.
	refusedCount atomic.Int32

	// renewing is a lock that a context can interrupt. It guards the fields below it.
	renewing          chan struct{}
	clientCredentials clientcredentials.Config
	refreshConfig     oauth2.Config
	refreshToken      string
	// failure is the error of the last token request, which ended at failedAt.
	failure  *Error
	failedAt time.Time

	mu           sync.Mutex
	issuedTokens []string
}

// newTokenSource returns nil if o has no TokenURL.
func newTokenSource(o OAuth2, transport http.RoundTripper, log *slog.Logger) *tokenSource {
	if o.TokenURL == "" {
		return nil
	}
	return &tokenSource{
		options: o, log: log, renewing: make(chan struct{}, 1), refreshToken: o.RefreshToken,
		// A redirect would send the client's secret to another URL.
		client:            &http.Client{Transport: transport, Timeout: tokenTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		clientCredentials: clientcredentials.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: o.TokenURL, Scopes: o.Scopes},
		refreshConfig:     oauth2.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: o.TokenURL}},
	}
}

// authorize replaces *h by a copy with the token, since net/http may still read the header of an earlier try. s may be nil.
func (s *tokenSource) authorize(ctx context.Context, h *http.Header) (*accessToken, error) {
	if s == nil {
		return nil, nil
	}
	token, err := s.getToken(ctx)
	if err == nil {
		*h = maps.Clone(*h)
		(*h)["Authorization"] = token.header
	}
	return token, err
}

// getToken returns the current token, or else the result of one token request for all concurrent callers.
func (s *tokenSource) getToken(ctx context.Context) (*accessToken, error) {
	if token := s.current.Load(); token.isUsable() {
		return token, nil
	}
	waitStart := time.Now()
	select {
	case s.renewing <- struct{}{}:
		defer func() { <-s.renewing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if token := s.current.Load(); token.isUsable() {
		return token, nil
	}
	if s.failure == nil || s.failedAt.Before(waitStart) && (!s.failure.Permanent || time.Since(s.failedAt) > refusalTimeout) {
		token, err := s.requestToken(ctx)
		if err == nil {
			s.failure = nil
			s.current.Store(token)
			return token, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		s.failure, s.failedAt = s.newTokenError(err), time.Now()
	}
	if s.failure.Permanent {
		return nil, retry.Permanent(s.failure)
	}
	return nil, retry.After(s.failure, s.failure.retryAfter)
}

func (s *tokenSource) requestToken(ctx context.Context) (_ *accessToken, err error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, s.client)
	var issued *oauth2.Token
	if s.refreshToken == "" {
		issued, err = s.clientCredentials.Token(ctx)
	} else {
		issued, err = s.refreshConfig.TokenSource(ctx, &oauth2.Token{RefreshToken: s.refreshToken}).Token()
	}
	if err != nil {
		return nil, err
	}
	s.recordSecrets(issued.AccessToken, issued.RefreshToken)
	if s.refreshToken != "" && issued.RefreshToken != s.refreshToken {
		if s.refreshToken == s.options.RefreshToken && s.log != nil {
			s.log.Warn("the OAuth2 server has issued a new refresh token, which is kept for this run only; if it revokes the old one, the next run needs another")
		}
		s.refreshToken = issued.RefreshToken
	}
	if CheckHeader("Authorization", issued.AccessToken) != nil {
		return nil, errors.New("access_token holds a control character")
	}
	token := &accessToken{header: []string{"Bearer " + issued.AccessToken}, issuedAt: time.Now()}
	if lifetime := time.Until(issued.Expiry); lifetime > 0 {
		token.renewAt = issued.Expiry.Add(-min(lifetime/4, maxRenewalMargin))
	}
	return token, nil
}

// newTokenError never quotes the response body, which may hold a token that is not known here.
func (s *tokenSource) newTokenError(err error) *Error {
	failure := &Error{Permanent: true, unreachable: true}
	cause := "the response holds no usable access_token (check the token URL)"
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		cause = strings.TrimSpace(fmt.Sprintf("%d %s %s %s", status, http.StatusText(status), refusal.ErrorCode, refusal.ErrorDescription))
		failure.Permanent, failure.retryAfter = !slices.Contains(transientStatuses, status), retry.ParseRetryAfter(refusal.Response.Header, time.Now())
		if failure.Permanent {
			cause += " (check the token URL, the client's id and secret, the scopes and any refresh token)"
		}
	} else if transportError, ok := errors.AsType[*url.Error](err); ok {
		hint := tlsconfig.Hint(err)
		cause, failure.Permanent = transportError.Err.Error(), hint != ""
		if hint != "" {
			cause += " (" + hint + ")"
		}
	}
	failure.Message = fmt.Sprintf("cannot get an OAuth2 token from %s: %s", storage.DisplayName(s.options.TokenURL), formatExcerpt(replaceSecrets(cause, s.listSecrets())))
	return failure
}

// shouldRetry records the status that a request with token got after renewalCount renewals. It
// reports whether to repeat the request with a new token. token is nil for a request without one.
func (s *tokenSource) shouldRetry(token *accessToken, status, renewalCount int) bool {
	switch {
	case token == nil:
		return false
	case status != http.StatusUnauthorized:
		s.refusedCount.Store(0)
		return false
	case renewalCount >= maxRenewalsPerRequest:
		return false
	case s.current.Load() == token && s.refusedCount.Load() >= maxRefusedTokens-1 && time.Since(token.issuedAt) < refusalTimeout:
		return false
	}
	if s.current.CompareAndSwap(token, nil) {
		s.refusedCount.Add(1)
	}
	return true
}

func (s *tokenSource) recordSecrets(tokens ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issuedTokens = append(s.issuedTokens[max(0, len(s.issuedTokens)-maxRedactedTokens):], tokens...)
}

// listSecrets returns the credentials and the latest tokens. s may be nil.
func (s *tokenSource) listSecrets() []string {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &s.options
	basic := strings.TrimPrefix(BasicAuth(url.QueryEscape(o.ClientID), url.QueryEscape(o.ClientSecret)), "Basic ")
	return append([]string{o.ClientSecret, url.QueryEscape(o.ClientSecret), o.RefreshToken, url.QueryEscape(o.RefreshToken), basic}, s.issuedTokens...)
}
