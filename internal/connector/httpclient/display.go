package httpclient

import (
	"net/url"
	"regexp"
	"strings"

	"datastash/internal/base/diag"
)

var placeholderPattern = regexp.MustCompile(`%\{[^}]+\}`)

// urlTemplate stands for a URL with placeholders in messages, since a field in the
// URL may be one that the config masks or removes.
type urlTemplate struct {
	// displayText has no user, query or fragment.
	displayText string
	// valuePattern captures the placeholders' values in a URL.
	valuePattern *regexp.Regexp
	hostVaries   bool
}

func newURLTemplate(text string, hostVaries bool) *urlTemplate {
	// Delimiters are searched outside placeholders, as %{[@metadata][id]} contains one.
	masked := placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		return strings.Repeat("x", len(placeholder))
	})
	end := strings.IndexAny(masked+"?", "?#")
	scheme, rest, hasScheme := strings.Cut(masked[:end], "://")
	authorityStart := len(scheme) + len("://")
	if !hasScheme {
		authorityStart, rest = 0, scheme
	}
	authority, _, _ := strings.Cut(rest, "/")
	hostStart := authorityStart + strings.LastIndexByte(authority, '@') + 1
	literals := placeholderPattern.Split(strings.ToValidUTF8(text, ""), -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	return &urlTemplate{
		displayText:  text[:authorityStart] + text[hostStart:end],
		valuePattern: regexp.MustCompile("^" + strings.Join(literals, "(.*?)") + "(?:$|[?&])"),
		hostVaries:   hostVaries,
	}
}

func (t *urlTemplate) String() string { return diag.Redact(t.displayText) }

// listValues returns the text that fields contributed to address, escaped and unescaped.
func (t *urlTemplate) listValues(address string) (values []string) {
	for i, escaped := range t.valuePattern.FindStringSubmatch(address) {
		if i > 0 {
			unescaped, _ := url.PathUnescape(escaped)
			values = append(values, escaped, unescaped)
		}
	}
	return values
}

// redactURL hides the path and the host of u in text, however short, if fields supplied them.
func (t *urlTemplate) redactURL(text string, u *url.URL) string {
	for _, path := range []string{u.EscapedPath(), u.Path} {
		if len(path) > 1 && !strings.HasSuffix(t.displayText, path) {
			text = strings.ReplaceAll(text, path, "/***")
		}
	}
	if t.hostVaries {
		text = strings.NewReplacer(u.Host, "***", u.Hostname(), "***").Replace(text)
	}
	return text
}
