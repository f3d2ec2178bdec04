package paging

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"datastash/event"
	"datastash/internal/connector/httpclient"
)

// These are the keys by which APIs describe their pages, as normalizeKey returns them.
const (
	hasMoreKeys = "hasmore hasnext hasnextpage hasmoreresults hasmorepages moreresults morerecords moreitemsincollection more"
	isLastKeys  = "islast islastpage endofstream"
	nextKeys    = "next nexturl nexturi nextlink nexthref nextpage nextpageurl nextpageuri nextpagelink odatanextlink nextrecordsurl afterurl " +
		"nextcursor nextpagecursor nextpagetoken nexttoken nextafter nextoffset continuationtoken continuation aftercursor"
	// cursorKeys indicate a next page only if their value is text.
	cursorKeys     = "endcursor offset"
	pageNumberKeys = "page currentpage pagenumber"
	pageCountKeys  = "totalpages pagecount lastpage pages numpages"
	offsetKeys     = "offset skip startat start"
	pageSizeKeys   = "limit perpage pagesize maxresults"
	totalKeys      = "totalcount totalresults totalrecords totalitems totalelements totalentries totalsize odatacount"
	// vagueTotalKeys may be a sum of money, so they count only beside a page's number, offset or size.
	vagueTotalKeys = "total count"
	errorKeys      = "error errors errorcode errormessage errormessages"
)

// envelope is what a JSON page holds outside its arrays.
type envelope struct {
	// root is null if the page is not one JSON value.
	root    event.Value
	members []member
	// rowCount is the length of the longest array of objects.
	rowCount                   int
	hasEmptyArray, hasElements bool
}

type member struct {
	path, key string
	value     event.Value
}

func parseEnvelope(text string) *envelope {
	e := new(envelope)
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if root, err := new(event.Batch).ParseJSON(text); err == nil {
			e.root = root
			e.addMembers(root, "", "")
		}
	}
	return e
}

func (e *envelope) addMembers(object event.Value, prefix, parentKey string) {
	for _, field := range object.Fields() {
		m := member{prefix + field.Key.String(), normalizeKey(field.Key.String()), field.Value}
		if parentKey == "next" || parentKey == "nextpage" { // as in links.next.href
			m.key = parentKey + m.key
		}
		e.members = append(e.members, m)
		e.addMembers(m.value, m.path+".", m.key)
		if m.value.Kind() != event.KindArray {
			continue
		}
		items := m.value.Array()
		e.hasEmptyArray, e.hasElements = e.hasEmptyArray || len(items) == 0, e.hasElements || len(items) > 0
		if len(items) > 0 && items[0].Kind() == event.KindObject {
			e.rowCount = max(e.rowCount, len(items))
		}
	}
}

func normalizeKey(key string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// findMember returns the first member with one of the space-separated keys whose value accepts takes, or nil.
func (e *envelope) findMember(keys string, accepts func(event.Value) bool) *member {
	names := strings.Fields(keys)
	for i := range e.members {
		if m := &e.members[i]; slices.Contains(names, m.key) && accepts(m.value) {
			return m
		}
	}
	return nil
}

func isBool(v event.Value) bool { return v.Kind() == event.KindBool }

func isInteger(v event.Value) bool {
	_, err := strconv.ParseInt(v.String(), 10, 64)
	return !v.IsNested() && err == nil
}

// isReference reports whether v may be the URL, the cursor or the number of a page.
func isReference(v event.Value) bool { return !v.IsNested() && !isBool(v) && !httpclient.IsEmpty(v) }

// findInteger returns 0 and nil if there is no such member.
func (e *envelope) findInteger(keys string) (int64, *member) {
	m := e.findMember(keys, isInteger)
	if m == nil {
		return 0, nil
	}
	number, _ := strconv.ParseInt(m.value.String(), 10, 64)
	return number, m
}

// findContinuation returns the member that says whether more pages follow, or nil.
func (e *envelope) findContinuation() (m *member, hasMore bool) {
	if m = e.findMember(hasMoreKeys, isBool); m != nil {
		return m, m.value.Bool()
	}
	m = e.findMember(isLastKeys, isBool)
	return m, m != nil && !m.value.Bool()
}

// checkError fails for a page without rows that reports an error under a 2xx status.
func (e *envelope) checkError() error {
	m := e.findMember(errorKeys, func(v event.Value) bool { return !httpclient.IsEmpty(v) && v.String() != "0" })
	if m != nil {
		return fmt.Errorf("it has no rows, and reports an error at %q", m.path)
	}
	return nil
}

// NextPageError is a page that indicates a next one, which the rule does not find.
type NextPageError struct {
	// Path is that of the indicating value, and Rule the one that probably applies.
	Path, Rule string
}

func (e *NextPageError) Error() string {
	return fmt.Sprintf("its value at %q shows that there is a next page", e.Path)
}

// CheckLastPage returns a *NextPageError if text is JSON with rows, and evidently not the last page.
func CheckLastPage(text string) error {
	e := parseEnvelope(strings.TrimSpace(text))
	if e.rowCount == 0 && !e.hasEmptyArray {
		return nil
	}
	return e.checkLastPage()
}

func (e *envelope) checkLastPage() error {
	continuation, hasMore := e.findContinuation()
	if continuation != nil && !hasMore {
		return nil
	}
	next := e.findMember(nextKeys, func(v event.Value) bool { return isReference(v) && v.String() != "0" && v.String() != "-1" })
	if next == nil {
		next = e.findMember(cursorKeys, func(v event.Value) bool { return isReference(v) && !isInteger(v) })
	}
	pageNumber, pageMember := e.findInteger(pageNumberKeys)
	pageCount, pageCountMember := e.findInteger(pageCountKeys)
	offset, offsetMember := e.findInteger(offsetKeys)
	pageSize, pageSizeMember := e.findInteger(pageSizeKeys)
	total, totalMember := e.findInteger(totalKeys)
	if totalMember == nil && (pageMember != nil || offsetMember != nil || pageSizeMember != nil) {
		total, totalMember = e.findInteger(vagueTotalKeys)
	}
	rule := "page:page"
	if offsetMember != nil {
		rule = "offset:" + offsetMember.path[strings.LastIndexByte(offsetMember.path, '.')+1:]
	} else if pageMember != nil {
		offset = max(pageNumber-1, 0) * max(pageSize, int64(e.rowCount))
	} else if pageCountMember == nil {
		rule = "offset:offset"
	}
	switch {
	case next != nil:
		return &NextPageError{next.path, next.suggestRule()}
	case hasMore && pageMember == nil && offsetMember == nil && pageCountMember == nil:
		return &NextPageError{continuation.path, "cursor:PATH:PARAMETER, page:PARAMETER or offset:PARAMETER"}
	case hasMore:
		return &NextPageError{continuation.path, rule}
	case pageCountMember != nil && pageCount > max(pageNumber, 1) && (pageCountMember.key != "pages" && pageCountMember.key != "pagecount" || pageMember != nil):
		return &NextPageError{pageCountMember.path, rule}
	case totalMember != nil && e.rowCount > 0 && total > offset+int64(e.rowCount) && (pageCountMember == nil || pageNumber == 0):
		return &NextPageError{totalMember.path, rule}
	}
	return nil
}

func (m *member) suggestRule() string {
	text, parameter := m.value.String(), "cursor"
	switch {
	case strings.Contains(text, "://") || strings.HasPrefix(text, "/") || strings.Contains(text, "?"):
		return "next:" + m.path
	case m.key == "nextpagetoken":
		parameter = "pageToken"
	case strings.HasSuffix(m.key, "offset"):
		parameter = "offset"
	case m.key == "nextafter" || m.key == "endcursor":
		parameter = "after"
	case m.key == "nextpage":
		parameter = "page"
	}
	return "cursor:" + m.path + ":" + parameter
}
