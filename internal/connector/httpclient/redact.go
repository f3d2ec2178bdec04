package httpclient

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/storage"
)

const (
	excerptBytes = 500
	// minSecret is the length of the shortest value that is redacted; shorter ones would match ordinary text.
	minSecret = 6
)

// credentialWords mark the names of the headers and query parameters that hold credentials.
var credentialWords = []string{"auth", "cookie", "credential", "key", "pass", "secret", "session", "sig", "token"}

// formatExcerpt returns the start of a server's text, on one line.
func formatExcerpt(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > excerptBytes {
		text = text[:excerptBytes] + "..."
	}
	return diag.Redact(strings.ToValidUTF8(text, ""))
}

// listSecrets returns the passwords and tokens of r, and the values of the headers and
// query parameters whose name isSecret accepts.
func (c *Client) listSecrets(r *Request, u *url.URL, isSecret func(name string) bool) []string {
	password, _ := u.User.Password()
	secrets := append(c.tokens.listSecrets(), c.options.Password, cmp.Or(password, u.User.Username()))
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); isSecret(name) {
			raw := pair[strings.IndexByte(pair, '=')+1:]
			plain, _ := url.QueryUnescape(raw)
			secrets = append(secrets, raw, plain)
		}
	}
	for name, values := range c.header(r, u, true) {
		if !slices.Contains(plainHeaders, name) && isSecret(name) {
			for _, value := range values {
				secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
	return secrets
}

// redactSecrets hides whatever of the request may be secret in text, since servers echo it.
func (c *Client) redactSecrets(r *Request, text string) string {
	u, _ := ParseURL(r.URL) // it has been sent
	secrets := append(c.listSecrets(r, u, func(string) bool { return true }), u.User.Username())
	if r.template != nil {
		text = r.template.redactURL(text, u)
		secrets = append(secrets, r.template.listValues(r.URL)...)
	}
	shown := storage.DisplayURL(u)
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if !strings.Contains(shown, segment) {
			secrets = append(secrets, segment)
		}
	}
	return replaceSecrets(text, secrets)
}

// NewRedactor returns a function that hides only the credentials of r, for responses that are kept as data.
func (c *Client) NewRedactor(r *Request) func(text string) string {
	u, _ := ParseURL(r.URL) // it has been sent
	secrets := c.listSecrets(r, u, func(name string) bool {
		return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
	})
	return func(text string) string { return replaceSecrets(text, secrets) }
}

// replaceSecrets also finds a secret whose slashes are escaped, as JSON allows. It reorders secrets.
func replaceSecrets(text string, secrets []string) string {
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(strings.ReplaceAll(text, secret, "***"), strings.ReplaceAll(secret, "/", `\/`), "***")
		}
	}
	return text
}
