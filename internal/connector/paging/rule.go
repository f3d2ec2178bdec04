// Package paging finds the rows and the next URL in each page of an API. It makes no requests.
//
// A read never ends early in silence: a page that indicates a next one which the rule does not find
// is an error, and so is a page or a cursor that repeats.
package paging

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"datastash/internal/connector/httpclient"
)

type ruleKind int

const (
	byLink ruleKind = iota
	disabled
	byNextURL
	byCursor
	byPageNumber
	byOffset
)

// Rule says how to find the next page. The zero Rule follows the Link header.
type Rule struct {
	kind      ruleKind
	path      httpclient.JSONPath
	parameter string
}

// ParseRule reads link, none, next:PATH, cursor:PATH:PARAMETER, page:PARAMETER or offset:PARAMETER. "" is link.
func ParseRule(text string) (rule Rule, err error) {
	name, argument, _ := strings.Cut(text, ":")
	path, parameter, hasBoth := strings.CutLast(argument, ":")
	switch {
	case text == "" || text == "link":
		return Rule{}, nil
	case text == "none":
		return Rule{kind: disabled}, nil
	case name == "page" && argument != "":
		return Rule{kind: byPageNumber, parameter: argument}, nil
	case name == "offset" && argument != "":
		return Rule{kind: byOffset, parameter: argument}, nil
	case name == "next" && argument != "":
		rule, path = Rule{kind: byNextURL}, argument
	case name == "cursor" && hasBoth && parameter != "":
		rule = Rule{kind: byCursor, parameter: parameter}
	default:
		return rule, fmt.Errorf("%q is not one of next:PATH, cursor:PATH:PARAMETER, page:PARAMETER, offset:PARAMETER, link and none", text)
	}
	rule.path, err = httpclient.ParseJSONPath(path)
	if _, _, hasElements := rule.path.CutElements(); hasElements {
		err = fmt.Errorf("the path %q must select one value; [-1] is the last element of an array", path)
	}
	return rule, err
}

// IsDisabled reports whether only the first page is read.
func (r Rule) IsDisabled() bool { return r.kind == disabled }

// AppliesTo reports whether a response with header may have a next page under r.
func (r Rule) AppliesTo(header http.Header) bool {
	return r.kind != disabled && (r.kind != byLink || findNextLink(header) != "")
}

func (r Rule) isNumbered() bool { return r.kind == byPageNumber || r.kind == byOffset }

// linkParameter matches one parameter of a link in RFC 8288, with its name and its value.
const linkParameter = `\s*;\s*([^\s=;,]+)(?:\s*=\s*("(?:\\.|[^"\\])*"|[^\s;,]*))?`

var (
	linkPattern          = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<([^>]*)>((?:` + linkParameter + `)*)`) })
	linkParameterPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(linkParameter) })
)

// findNextLink returns the target of the link with the relation next, or "".
func findNextLink(header http.Header) string {
	for _, value := range header.Values("Link") {
		for _, link := range linkPattern().FindAllStringSubmatch(value, -1) {
			for _, parameter := range linkParameterPattern().FindAllStringSubmatch(strings.ToLower(link[2]), -1) {
				if parameter[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(parameter[2], `"'`)), "next") {
					return strings.TrimSpace(link[1])
				}
			}
		}
	}
	return ""
}

// withParameter returns u with one value for a query parameter. The other parameters stay as they are written.
func withParameter(u *url.URL, name, value string) *url.URL {
	pairs := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
		escaped, _, _ := strings.Cut(pair, "=")
		key, _ := url.QueryUnescape(escaped)
		return pair == "" || key == name
	})
	pair := httpclient.AppendEscaped(append(httpclient.AppendEscaped(nil, name), '='), value)
	next := *u
	next.RawQuery = strings.Join(append(pairs, string(pair)), "&")
	return &next
}
