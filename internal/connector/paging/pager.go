package paging

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/connector/httpclient"
	"datastash/internal/format"
	"datastash/internal/storage"
)

const (
	// maxEmptyPages consecutive empty pages end a read, although each has a new link or cursor.
	maxEmptyPages = 10
	// maxAnnouncedEmptyPages is the limit if they also say that there are more rows. It is an error.
	maxAnnouncedEmptyPages = 1000
)

// Page is one response.
type Page struct {
	// URL is the one after any redirects.
	URL    *url.URL
	Header http.Header
	// Text is the body in UTF-8.
	Text string
}

// Pager follows the pages of one URL.
type Pager struct {
	// Next is the URL to request, or nil after the last page.
	Next *url.URL
	// PageCount counts the calls of Advance.
	PageCount int

	rowExtractor
	first *url.URL
	log   *slog.Logger
	// number is the page number or the offset in Next.
	number int64
	// probedRows holds the first page's rows while it is not known whether its number is 0 or 1.
	probedRows map[string]bool
	// seen holds the hashes of the URLs and of the pages' rows.
	seen                        map[[sha256.Size]byte]bool
	emptyPageCount              int
	firstRowCount, lastRowCount int
	// expectsMore is set if the last page has said that more follow.
	expectsMore bool
}

// NewPager starts at the URL first. o says how a page is written.
func NewPager(rule Rule, first *url.URL, o format.Options, log *slog.Logger) *Pager {
	p := &Pager{Next: first, rowExtractor: rowExtractor{options: o, rule: rule}, first: first, log: log, seen: map[[sha256.Size]byte]bool{}}
	p.recordSeen(first.String())
	return p
}

// IsJSON reports whether the rows are JSON Lines. Otherwise they are CSV below GetHeader.
func (p *Pager) IsJSON() bool { return p.isJSON || !p.hasFormat }

// GetHeader returns the text before the rows of the first CSV page.
func (p *Pager) GetHeader() string { return endLine(p.header) }

// IsPastEnd reports whether the status of a response to Next means that there is no such page.
func (p *Pager) IsPastEnd(status int) bool {
	return status == http.StatusNotFound && p.PageCount > 0 && p.rule.isNumbered() && !p.expectsMore
}

// Advance returns the rows of the response to Next, each with a line end, and sets Next.
func (p *Pager) Advance(ctx context.Context, page Page) (rows []string, err error) {
	p.PageCount++
	e := parseEnvelope(strings.TrimSpace(page.Text))
	if rows, err = p.extractRows(ctx, p.first.String(), page.Text, e); err != nil {
		return nil, err
	}
	if p.isFirstPageAgain(rows) {
		p.number = 2
		p.Next = withParameter(p.first, p.rule.parameter, "2")
		return nil, nil
	}
	if len(rows) > 0 && p.recordSeen(strings.Join(rows, "")) {
		if p.rule.kind == byPageNumber && p.lastRowCount < p.firstRowCount && !p.expectsMore {
			p.Next = nil // the API answers any later number with its last page
			return nil, nil
		}
		return nil, errors.New("it repeats the rows of an earlier page, so the API ignores the parameter or the link; check the rule")
	}
	if p.lastRowCount = len(rows); p.PageCount == 1 {
		p.firstRowCount = len(rows)
	}
	if p.emptyPageCount++; len(rows) > 0 {
		p.emptyPageCount = 0
	}
	continuation, hasMore := e.findContinuation()
	p.expectsMore = hasMore
	switch {
	case continuation != nil && !hasMore && p.rule.kind != byLink:
		p.Next = nil
	case p.rule.isNumbered():
		err = p.advanceNumber(rows, e)
	default:
		err = p.followReference(page, e)
	}
	return rows, err
}

// recordSeen reports whether text has been recorded before.
func (p *Pager) recordSeen(text string) bool {
	hash := sha256.Sum256([]byte(text))
	isSeen := p.seen[hash]
	p.seen[hash] = true
	return isSeen
}

// isFirstPageAgain reports whether rows, of the page number 1, are mostly those of the URL without a number.
func (p *Pager) isFirstPageAgain(rows []string) bool {
	sharedCount := 0
	for _, row := range rows {
		if p.probedRows[row] {
			sharedCount++
		}
	}
	p.probedRows = nil
	return sharedCount > 0 && 2*sharedCount >= len(rows)
}

func (p *Pager) advanceNumber(rows []string, e *envelope) (err error) {
	if len(rows) == 0 {
		if p.Next = nil; p.expectsMore {
			return errors.New("it has no rows, but says that more follow")
		}
		return nil
	}
	if text := p.first.Query().Get(p.rule.parameter); p.PageCount == 1 && text != "" {
		if p.number, err = strconv.ParseInt(text, 10, 64); err != nil {
			return fmt.Errorf("the URL's parameter %s is not a whole number", p.rule.parameter)
		}
	} else if p.PageCount == 1 && p.rule.kind == byPageNumber {
		p.findFirstPageNumber(rows, e)
	}
	if p.rule.kind == byOffset {
		p.number += int64(len(rows))
	} else {
		p.number++
	}
	p.expectsMore = p.expectsMore || e.findMember(nextKeys, isReference) != nil
	p.Next = withParameter(p.first, p.rule.parameter, strconv.FormatInt(p.number, 10))
	// A number that equals the count is the last one, whether the first is 0 or 1.
	if pageCount, m := e.findInteger("totalpages lastpage numpages"); m != nil && p.rule.kind == byPageNumber && p.number > pageCount && pageCount > 0 {
		p.Next = nil
	}
	return nil
}

// findFirstPageNumber takes the number that the first page reports. Otherwise it assumes 0, and has the next page compared.
func (p *Pager) findFirstPageNumber(rows []string, e *envelope) {
	if number, m := e.findInteger(pageNumberKeys); m != nil && (number == 0 || number == 1) {
		p.number = number
		return
	}
	p.probedRows = map[string]bool{}
	for _, row := range rows {
		p.probedRows[row] = true
	}
}

// followReference sets Next from a link, a URL in the body or a cursor.
func (p *Pager) followReference(page Page, e *envelope) (err error) {
	reference, isPresent := findNextLink(page.Header), false
	if p.rule.kind != byLink {
		var value event.Value
		switch value, isPresent = p.rule.path.Find(e.root); {
		case e.root.IsNull() && strings.TrimSpace(page.Text) != "":
			return fmt.Errorf("it is not one valid JSON document, so it has no %q", p.rule.path)
		case httpclient.IsEmpty(value):
			reference = ""
		case !isReference(value):
			return fmt.Errorf("its value at %q is %v, not a URL or a cursor", p.rule.path, value.Kind())
		default:
			reference = value.String()
		}
	}
	if p.Next = nil; reference == "" {
		if p.expectsMore || p.PageCount == 1 && !isPresent {
			return e.checkLastPage()
		}
		return nil
	}
	next := withParameter(p.first, p.rule.parameter, reference)
	if p.rule.kind != byCursor {
		if next, err = p.resolveLink(page.URL, reference); err != nil {
			return err
		}
	}
	switch isRepeated := p.recordSeen(next.String()); {
	case isRepeated && (p.emptyPageCount == 0 || p.expectsMore):
		return errors.New("it repeats the cursor or the next URL of an earlier page, so the read would never end")
	case isRepeated:
	case p.emptyPageCount >= maxAnnouncedEmptyPages:
		return fmt.Errorf("%d consecutive pages have no rows, but say that more follow", p.emptyPageCount)
	case p.emptyPageCount >= maxEmptyPages && !p.expectsMore:
		p.log.Warn(fmt.Sprintf("%s: the read ends after %d consecutive pages without rows", storage.DisplayURL(p.first), p.emptyPageCount))
	default:
		p.Next = next
	}
	return nil
}

// resolveLink accepts only http and https, since the server must not name a local file.
func (p *Pager) resolveLink(base *url.URL, reference string) (*url.URL, error) {
	resolved, err := base.Parse(reference)
	if err != nil {
		return nil, errors.New("its next link is not a URL")
	}
	next, err := httpclient.ParseURL(resolved.String())
	if err != nil {
		return nil, fmt.Errorf("its next link cannot be followed: %w", err)
	}
	if httpclient.FormatOrigin(next) == httpclient.FormatOrigin(p.first) && next.User == nil {
		next.User = p.first.User
	}
	return next, nil
}
