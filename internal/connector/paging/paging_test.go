package paging

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"datastash/internal/format"
	_ "datastash/internal/format/all"
)

var firstURL = &url.URL{Scheme: "http", Host: "api.test", Path: "/rows"}

func TestEachRuleGivesEachRowOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rowCount, pageSize := rapid.IntRange(0, 30).Draw(t, "rowCount"), rapid.IntRange(1, 7).Draw(t, "pageSize")
		firstNumber := rapid.IntRange(0, 1).Draw(t, "firstNumber")
		rule, _ := ParseRule(rapid.SampledFrom([]string{"link", "next:url", "cursor:cursor:offset", "page:page", "offset:offset"}).Draw(t, "rule"))
		var expected, actual []string
		for id := range rowCount {
			expected = append(expected, fmt.Sprintf(`{"id":%d,"items":[{"a":"],"}]}`+"\n", id))
		}
		for pager := NewPager(rule, firstURL, format.Options{}, slog.New(slog.DiscardHandler)); pager.Next != nil; {
			start, _ := strconv.Atoi(pager.Next.Query().Get("offset"))
			if number, err := strconv.Atoi(pager.Next.Query().Get("page")); err == nil {
				start = (number - firstNumber) * pageSize
			}
			page, end, links := Page{URL: pager.Next, Header: http.Header{}}, min(start+pageSize, rowCount), ""
			if end < rowCount {
				links = fmt.Sprintf(`,"url":"?offset=%d","cursor":%[1]d`, end)
				page.Header.Set("Link", fmt.Sprintf(`<?offset=%d>; rel="next"`, end))
			}
			page.Text = `{"orders":[` + strings.Join(expected[min(start, end):end], ",") + "]" + links + "}"
			rows, err := pager.Advance(t.Context(), page)
			if err != nil {
				t.Fatal(err)
			}
			actual = append(actual, rows...)
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("rows %q, expected %q", actual, expected)
		}
	})
}

func FuzzPage(f *testing.F) {
	f.Add("link", `<a>; title="x, <b>; rel=next"; rel=prev, <file:c>; rel="last next"`, `[{"a":1}]`)
	f.Add("next:a.b", "", `{"a":{"b":"//other.test/x"},"data":[{"a":1}]}`)
	f.Add("offset:o", "", "a,b\n1,2")
	f.Fuzz(func(t *testing.T, ruleText, link, text string) {
		rule, err := ParseRule(ruleText)
		if err != nil {
			return
		}
		pager := NewPager(rule, firstURL, format.Options{}, slog.New(slog.DiscardHandler))
		rows, err := pager.Advance(t.Context(), Page{URL: firstURL, Header: http.Header{"Link": {link}}, Text: text})
		if err == nil && pager.Next != nil && !strings.HasPrefix(pager.Next.Scheme, "http") {
			t.Errorf("the next URL is %v", pager.Next)
		}
		if pager.IsJSON() && strings.Count(strings.Join(rows, ""), "\n") != len(rows) {
			t.Errorf("the rows %q are not one on each line", rows)
		}
	})
}
