package httpclient

import (
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/storage/charset"
)

// Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is the one after any redirects.
	URL *url.URL
}

// OK reports whether the status is 2xx.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// Text decodes the body by the charset that Content-Type declares. UTF-8 is not checked.
func (r *Response) Text() ([]byte, error) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return charset.Decode(r.Body, parameters["charset"])
}

// ParseJSON parses the decoded body. The value may point into Body.
func (r *Response) ParseJSON() (event.Value, error) {
	text, err := r.Text()
	if err != nil {
		return event.Null(), err
	}
	return new(event.Batch).ParseJSON(strings.ToValidUTF8(mem.String(text), "\uFFFD"))
}

// HeaderValue returns the headers as an event's hash, by lower-case name.
// Cookies are credentials, and are left out.
func (r *Response) HeaderValue() event.Value {
	hash := new(event.Object)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if name != "Set-Cookie" {
			hash.Append(event.KeyOf(strings.ToLower(name)), event.String(strings.ToValidUTF8(strings.Join(r.Header[name], ", "), "\uFFFD")))
		}
	}
	return event.Hash(hash)
}
