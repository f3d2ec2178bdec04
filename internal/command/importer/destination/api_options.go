package destination

import (
	"strings"

	"datastash/internal/connector/httpclient"
)

// APIOptions are the http output's options of the same names.
type APIOptions struct {
	// Method is empty for POST.
	Method    string  `json:"method,omitempty"`
	RateLimit float64 `json:"rate_limit,omitempty"`
	Wrap      string  `json:"wrap,omitempty"`
	// Mapping is typed_mapping, as JSON.
	Mapping    string            `json:"mapping,omitempty"`
	RowErrors  string            `json:"row_errors,omitempty"`
	RowSuccess string            `json:"row_success,omitempty"`
	OAuth2     httpclient.OAuth2 `json:"oauth2,omitzero"`
	// Responses is not stored, since a job must not name a file for a worker to write.
	Responses string `json:"-"`
}

// IsSequential reports whether one sender must make all requests: to keep the rate limit, the order
// of the writes to a URL, or a refresh token that the server replaces on each use.
func (o *APIOptions) IsSequential() bool {
	return o.RateLimit > 0 || httpclient.Replaces(strings.ToUpper(o.Method)) || o.OAuth2.RefreshToken != ""
}

// findSetFlag returns the flag of the first option that is set, or "".
func (o *APIOptions) findSetFlag() string {
	for _, flag := range []struct {
		name  string
		isSet bool
	}{
		{"--http-method", o.Method != ""}, {"--rate-limit", o.RateLimit != 0}, {"--wrap", o.Wrap != ""}, {"--mapping", o.Mapping != ""},
		{"--row-errors", o.RowErrors != ""}, {"--row-success", o.RowSuccess != ""}, {"--responses", o.Responses != ""},
		{"--oauth2-token-url", o.OAuth2.TokenURL != ""},
	} {
		if flag.isSet {
			return flag.name
		}
	}
	return ""
}
