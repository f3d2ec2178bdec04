package httpclient

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/plugin"
)

// Headers is the type of a headers option.
type Headers = plugin.Hash[string, *event.Template]

// Target is a URL and headers with %{} placeholders. An event's text cannot
// change the URL's structure or add a header line, unless a placeholder starts
// the URL: that one supplies it as it is.
//
// A target is filled in as a route, a string that is equal for events that can
// share a request: the URL, then a line for each header that varies.
type Target struct {
	url     *event.Template
	fixed   http.Header
	varying Headers
	// template is nil if url has no placeholder.
	template *urlTemplate
}

// NewTarget checks the options url and headers. contentType, unless empty, is
// sent if the headers name none.
func NewTarget(address *event.Template, headers Headers, contentType string) (*Target, error) {
	t := &Target{url: address, fixed: http.Header{}}
	if contentType != "" {
		t.fixed.Set("Content-Type", contentType)
	}
	if !address.Static() {
		t.template = newURLTemplate(address.String(), t.HostVaries())
	}
	var problems []error
	if !t.HostVaries() {
		if _, err := ParseURL(address.Prefix()); err != nil {
			problems = append(problems, plugin.BadOption("url", "%v", err).WithHint(`write it as "https://host/path"`))
		}
	}
	for _, h := range headers {
		if err := CheckHeader(h.Key, h.Value.String()); err != nil {
			problems = append(problems, plugin.BadOption("headers", "%v", err))
		} else if h.Value.Static() {
			t.fixed.Set(h.Key, h.Value.String())
		} else {
			t.varying = append(t.varying, h)
		}
	}
	return t, errors.Join(problems...)
}

// CheckHeader says why a header cannot be sent, or returns nil.
func CheckHeader(name, value string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r > '~' || !unreserved(byte(r)) && !strings.ContainsRune("!#$%&'*+^`|", r) }) {
		return fmt.Errorf("%q is not a header's name", name)
	}
	if strings.ContainsFunc(value, control) {
		return fmt.Errorf("the header %s holds a line break or control character", name)
	}
	return nil
}

// ContentType returns the Content-Type, unless events choose it.
func (t *Target) ContentType() string { return t.fixed.Get("Content-Type") }

// Static reports whether all events have the same route.
func (t *Target) Static() bool { return t.url.Static() && t.varying == nil }

// HostVaries reports whether events choose the host.
func (t *Target) HostVaries() bool { return !t.url.Static() && partAfter(t.url.Prefix()) <= inHost }

// AppendRoute fills in the placeholders. It fails if a field is missing, or
// would make the URL name another resource.
func (t *Target) AppendRoute(dst []byte, e *event.Event) ([]byte, error) {
	start := len(dst)
	segmentOffsets := make([]int, 0, 4) // offsets in the path where a segment may be empty or dots
	dst, missing := t.url.AppendEscaped(dst, e, func(dst []byte, value string) []byte {
		switch partAfter(mem.String(dst[start:])) {
		case atStart:
			return appendEscaped(dst, value, reserved+"%")
		case inHost:
			return appendEscaped(dst, value, ":[]")
		case inPath:
			if strings.Trim(value, ".") == "" {
				segmentOffsets = append(segmentOffsets, len(dst))
			}
		}
		return AppendEscaped(dst, value)
	})
	if missing != "" {
		return dst, fmt.Errorf("the url needs %s, which is missing or empty", missing)
	}
	for _, at := range segmentOffsets {
		segment := dst[bytes.LastIndexByte(dst[:at], '/')+1:]
		if end := bytes.IndexAny(segment, "/?#"); end >= 0 {
			segment = segment[:end]
		}
		if bytes.HasPrefix([]byte(".."), segment) {
			return dst, fmt.Errorf("a field makes %q a part of the url's path, which would name another resource", segment)
		}
	}
	for _, h := range t.varying {
		if dst, missing = h.Value.AppendEscaped(append(dst, '\n'), e, appendOneLine); missing != "" {
			return dst, fmt.Errorf("the header %s needs %s, which is missing or empty", h.Key, missing)
		}
	}
	return dst, nil
}

// URL returns the URL of a route.
func (t *Target) URL(route string) string {
	if t.url.Static() {
		return t.url.String()
	}
	address, _, _ := strings.Cut(route, "\n")
	return address
}

// Request starts a request for a route, which a Static target does not need.
// Its Header may be shared, and must not be changed.
func (t *Target) Request(method, route string) Request {
	if t.Static() {
		return Request{Method: method, URL: t.url.String(), Header: t.fixed}
	}
	address, lines, _ := strings.Cut(route, "\n")
	r := Request{Method: method, URL: address, Header: t.fixed, template: t.template}
	if t.varying != nil {
		r.Header = t.fixed.Clone()
		for i, value := range strings.Split(lines, "\n") {
			r.Header.Set(t.varying[i].Key, value)
		}
	}
	return r
}

func control(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

func appendOneLine(dst []byte, value string) []byte {
	for _, b := range []byte(value) {
		if control(rune(b)) {
			b = ' '
		}
		dst = append(dst, b)
	}
	return dst
}

type urlPart int

const (
	atStart urlPart = iota
	inHost
	inPath
	inQuery
)

// partAfter says which part of a URL follows the given beginning.
func partAfter(begun string) urlPart {
	_, rest, _ := strings.Cut(begun, "://")
	switch {
	case begun == "":
		return atStart
	case strings.ContainsAny(rest, "?#"):
		return inQuery
	case strings.Contains(rest, "/"):
		return inPath
	}
	return inHost
}

// ParseURL reads an http or https URL. Spaces and other characters that no URL
// may hold are escaped. Its errors do not quote the text.
func ParseURL(text string) (*url.URL, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' || !unreserved(byte(r)) && !strings.ContainsRune(reserved+"%", r) }) {
		text = string(appendEscaped(nil, strings.TrimSpace(text), reserved+"%"))
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("the URL is malformed: check its host, its port and each % sign")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the URL must start with http:// or https://")
	case u.Hostname() == "":
		return nil, errors.New("the URL names no host")
	}
	return u, nil
}

// FormatOrigin returns the scheme, the host and the port of u, in a form that can be compared.
func FormatOrigin(u *url.URL) string {
	defaultPort := "80"
	if u.Scheme == "https" {
		defaultPort = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort))
}

// ParseHeaderLines reads the values of a flag, each written as "Name: value". Its errors quote no value.
func ParseHeaderLines(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, hasColon := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !hasColon || CheckHeader(name, "") != nil {
			return nil, errors.New(`write a header as "Name: value"`)
		}
		if err := CheckHeader(name, value); err != nil {
			return nil, err
		}
		header.Add(name, value)
	}
	return header, nil
}

// WithQuery adds a parameter to a URL.
func WithQuery(address, name, value string) string {
	address, _, _ = strings.Cut(address, "#")
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + url.QueryEscape(name) + "=" + url.QueryEscape(value)
}

// reserved are the characters that give a URL its structure.
const reserved = ":/?#[]@!$&'()*+,;="

func unreserved(b byte) bool {
	return 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '.' || b == '_' || b == '~'
}

// AppendEscaped percent-encodes a value for a path or a query.
func AppendEscaped(dst []byte, value string) []byte { return appendEscaped(dst, value, "") }

func appendEscaped(dst []byte, value, keep string) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range []byte(value) {
		if unreserved(b) || strings.IndexByte(keep, b) >= 0 {
			dst = append(dst, b)
		} else {
			dst = append(dst, '%', digits[b>>4], digits[b&15])
		}
	}
	return dst
}
