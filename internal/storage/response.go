package storage

import (
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/text/encoding"

	"datastash/internal/storage/charset"
)

// Response describes the HTTP response that an object has come in.
type Response struct {
	// URL is the one after any redirects.
	URL    *url.URL
	Header http.Header
}

// getCharset returns the charset of Content-Type, or "" if that is UTF-8 or names none, such as binary. r may be nil.
func (r *Response) getCharset() string {
	if r == nil {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if declared, err := charset.Lookup(parameters["charset"]); err != nil || declared == encoding.Nop {
		return ""
	}
	return parameters["charset"]
}

// GetFileName returns the file name of Content-Disposition, without directories, or "". r may be nil.
func (r *Response) GetFileName() string {
	if r == nil {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Disposition"))
	_, name := path.Split(strings.ReplaceAll(parameters["filename"], `\`, "/"))
	return name
}
