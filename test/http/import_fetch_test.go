package http_test

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"datastash/internal/testutil/clitest"
)

// formatRows returns the rows with the ids from first up to end, as a JSON array with line ends.
func formatRows(first, end int) string {
	var rows []string
	for id := first; id < end; id++ {
		rows = append(rows, fmt.Sprintf("{\n\"id\":%d}", id))
	}
	return "[" + strings.Join(rows, ",\n") + "]"
}

func extractIDs(output string) string {
	var ids []string
	for _, match := range regexp.MustCompile(`"id":(\d+)`).FindAllStringSubmatch(output, -1) {
		ids = append(ids, match[1])
	}
	return strings.Join(ids, " ")
}

// startPagedAPI answers with the page for the query, or with 404. A line that starts with "Link: " is that header.
func startPagedAPI(t *testing.T, pages map[string]string) *api {
	return serve(t, func(w http.ResponseWriter, r request) {
		page, exists := pages[r.URL.RawQuery]
		if !exists {
			w.WriteHeader(http.StatusNotFound)
		}
		if rest, hasLink := strings.CutPrefix(page, "Link: "); hasLink {
			var link string
			link, page, _ = strings.Cut(rest, "\n")
			w.Header().Set("Link", link)
		}
		io.WriteString(w, page)
	})
}

func TestPagingRules(t *testing.T) {
	t.Parallel()
	first, second, last := formatRows(0, 2), formatRows(2, 4), formatRows(4, 5)
	type pages = map[string]string
	for name, c := range map[string]struct {
		rule, query string
		pages       pages
	}{
		"link":                {"link", "", pages{"": "Link: <?p=9>; rel=last, <?p=2,3>; title=\"a, b\"; rel=\"next\"\n" + first, "p=2,3": "Link: </?p=4>; rel=next\n" + formatRows(2, 5), "p=4": "[]"}},
		"link with CSV":       {"link", "", pages{"": "Link: <?p=2>; rel=next\nid,n\n0,a\n1,b", "p=2": "id,n\n2,\"c\nd\"\n3,e\n4,f\n"}},
		"link with lines":     {"link", "", pages{"": "Link: <?p=2>; rel=next\n{\"id\":0}\n{\"id\":1}\n", "p=2": "{\"id\":2}\n{\"id\":3}\n{\"id\":4}"}},
		"next":                {"next:@odata.nextLink", "", pages{"": `{"@odata.nextLink":"?s=2","value":` + first + `}`, "s=2": `{"value":` + formatRows(2, 5) + `}`}},
		"cursor":              {"cursor:meta.next:c", "k=1", pages{"k=1": `{"orders":` + first + `,"meta":{"next":"a+b&"}}`, "k=1&c=a%2Bb%26": `{"orders":[],"meta":{"next":7}}`, "k=1&c=7": `{"orders":` + formatRows(2, 5) + `,"meta":{"next":null}}`}},
		"empty last page":     {"cursor:next:c", "", pages{"": `{"data":` + formatRows(0, 5) + `,"next":"x"}`, "c=x": `{"next":"x"}`}},
		"last row's id":       {"cursor:data[-1].id:after", "", pages{"": `{"data":` + first + `,"has_more":true}`, "after=1": `{"data":` + formatRows(2, 5) + `,"has_more":false}`}},
		"pages from 1":        {"page:p", "", pages{"": first, "p=1": first, "p=2": second, "p=3": last, "p=4": "[]"}},
		"pages from 0":        {"page:p", "", pages{"": first, "p=1": second, "p=2": last}},
		"reported pages":      {"page:p", "", pages{"": `{"page":0,"totalPages":2,"rows":` + first + `}`, "p=1": `{"page":1,"totalPages":2,"rows":` + formatRows(2, 5) + `}`, "p=2": `{"rows":[]}`}},
		"clamped page number": {"page:p", "p=1", pages{"p=1": first, "p=2": second, "p=3": last, "p=4": last}},
		"offset":              {"offset:o", "", pages{"": first, "o=2": formatRows(2, 5), "o=5": "[]"}},
		"offset with CSV":     {"offset:o", "", pages{"": "id,n\n0,\"a\nb\"\n1,b\n", "o=2": "id,n\n2,c\n3,e\n4,f\n", "o=5": "id,n\n"}},
	} {
		a := startPagedAPI(t, c.pages)
		result := runImport(t, t.TempDir(), nil, 0, a.URL+"/?"+c.query, "--paginate", c.rule, "--to", "-")
		if ids := extractIDs(result.Stdout); ids != "0 1 2 3 4" {
			t.Errorf("%s: ids %q\n%s", name, ids, result.Stderr)
		}
	}
}

func TestIncompletePagingIsAnError(t *testing.T) {
	t.Parallel()
	data := `{"data":` + formatRows(0, 2)
	for _, c := range []struct{ rule, firstPage, secondPage, expected string }{
		{"", data + `,"links":{"next":"/?c=x"}}`, "", "--paginate next:links.next"},
		{"", data + `,"next_cursor":"x"}`, "", "--paginate cursor:next_cursor:cursor"},
		{"", data + `,"page":1,"total_pages":3}`, "", "--paginate page:page"},
		{"", data + `,"skip":0,"total":9}`, "", "--paginate offset:skip"},
		{"", data + `,"has_more":true}`, "", `"has_more" shows that there is a next page`},
		{"cursor:nxet:c", data + `,"next":"x"}`, "", "--paginate cursor:next:"},
		{"cursor:next:c", data + `,"next":"x"}`, `{"data":[{"id":5}],"next":"x"}`, "page 2: it repeats the cursor"},
		{"cursor:next:c", data + `,"next":"x"}`, data + `,"next":"y"}`, "repeats the rows"},
		{"cursor:next:c", data + `,"next":"x"}`, `{"error":"quota"}`, `reports an error at "error"`},
		{"cursor:next:c", data + `,"next":"x"}`, `<html>Sign in`, "page 2: it is not JSON"},
		{"cursor:next:c", data + `,"next":"x"}`, `{"data":[{"id":5},{"i`, "page 2"},
		{"cursor:next:c", data + `,"next":"missing"}`, "", "404"},
		{"next:next", data + `,"next":"file:rows.csv"}`, "", "must start with http"},
	} {
		a := startPagedAPI(t, map[string]string{"": c.firstPage, "c=x": c.secondPage})
		result := runImport(t, t.TempDir(), nil, 1, a.URL, "--to", "-", "--paginate="+c.rule)
		holds(t, result.Stderr, c.expected)
		same(t, []string{result.Stdout}, "")
	}
}

func TestSinglePages(t *testing.T) {
	t.Parallel()
	data := `{"data":` + formatRows(0, 2)
	for page, flag := range map[string]string{
		data + `,"next":"/?c=x"}`:                          "--paginate=none",
		"Link: <?c=x>; rel=next\n" + formatRows(0, 2):      "--paginate=none",
		"Link: <?c=x>; rel=next\n" + formatRows(0, 3):      "--limit=2",
		data + `,"next":null,"total_count":2}`:             "--trim",
		data + `,"total":250}`:                             "--trim",
		data + `,"endCursor":"x","hasNextPage":false}`:     "--trim",
		data + `,"page":5,"per_page":10,"total_count":42}`: "--trim",
	} {
		a := startPagedAPI(t, map[string]string{"": page})
		same(t, []string{extractIDs(runImport(t, t.TempDir(), nil, 0, a.URL, "--to", "-", flag).Stdout)}, "0 1")
	}
}

func TestSourceCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	tokens := startTokenServer(t, 1, 3600)
	other := serve(t, func(w http.ResponseWriter, r request) {
		if r.URL.Path == "/redirected" {
			w.Header().Set("Link", "</linked>; rel=next")
		}
		io.WriteString(w, formatRows(2+r.N, 3+r.N))
	})
	a := serve(t, func(w http.ResponseWriter, r request) {
		page, _ := strconv.Atoi(r.URL.RawQuery)
		switch {
		case r.Header.Get("X-Api-Key") != "source-key":
			w.WriteHeader(http.StatusForbidden)
		case !tokens.authorize(w, r):
		case page == 2:
			http.Redirect(w, r.Request, other.URL+"/redirected", http.StatusFound)
		default:
			w.Header().Set("Link", fmt.Sprintf("<?%d>; rel=next", page+1))
			io.WriteString(w, formatRows(page, page+1))
		}
	})
	directory := t.TempDir()
	holds(t, runImport(t, directory, nil, 1, a.URL, "--to", "-").Stderr, "403", "--source-header")
	result := runImport(t, directory, oauth2Environment, 0, a.URL, "--to", "-", "--source-header", "X-API-Key: source-key", "--source-oauth2-token-url", tokens.URL)
	same(t, []string{extractIDs(result.Stdout)}, "0 1 2 3")
	same(t, other.each(func(r request) string { return r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Referer() }), "", "")
	checkNoSecrets(t, directory, result)

	result = runImport(t, directory, oauth2Environment, 2, a.URL, "--source-oauth2-token-url", other.URL, "--to", a.URL, "--oauth2-token-url", tokens.URL)
	holds(t, result.Stderr, "DATASTASH_SOURCE_OAUTH2_CLIENT_ID")
	holds(t, runImport(t, directory, nil, 2, a.URL, "--to", a.URL, "--paginate", "page:p", "--nats", "nats://"+a.Listener.Addr().String()).Stderr, "does not go with --nats")
}

func TestSourceResponseHeadersAndTLS(t *testing.T) {
	t.Parallel()
	clitest.SkipIfShort(t, "waits for Retry-After")
	a := newAPI(t, func(w http.ResponseWriter, r request) {
		if r.N == 0 || r.URL.Path == "/closed" {
			w.Header().Set("Retry-After", cmp.Or(r.URL.RawQuery, "1"))
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		w.Header().Set("Content-Type", "text/csv; charset=ISO-8859-1")
		w.Header().Set("Content-Disposition", `attachment; filename="../Cities 2027-01-08.csv"`)
		io.WriteString(w, "id,name\n1,K\xf6ln\n")
	})
	a.StartTLS()
	directory := t.TempDir()
	clitest.Write(t, directory, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw})))
	holds(t, runImport(t, directory, nil, 1, a.URL, "--to", "-").Stderr, "certificate")
	holds(t, runImport(t, directory, nil, 0, a.URL+"/export", "--to", "a.db", "--source-ca", "ca.pem").Stderr, "trying again in 1s", "table: cities\n")
	holds(t, runImport(t, directory, nil, 0, "a.db", "--source-table", "cities", "--to", "-").Stdout, "Köln")
	holds(t, runImport(t, directory, nil, 0, a.URL, "--to", "-", "--source-insecure", "--encoding", "koi8-r").Stdout, "KЖln")
	holds(t, runImport(t, directory, nil, 1, a.URL+"/closed?7200", "--to", "-", "--source-insecure").Stderr, "the last was 2h0m0s")
}

func TestKillDuringIncrementalPaging(t *testing.T) {
	t.Parallel()
	var rowCount, stalledPage atomic.Int64
	a := serve(t, func(w http.ResponseWriter, r request) {
		since, _ := strconv.Atoi(r.FormValue("since"))
		page, _ := strconv.Atoi(r.FormValue("cursor"))
		if page > 0 && stalledPage.CompareAndSwap(int64(page), 0) {
			<-r.Context().Done()
			return
		}
		first := since + 10*page
		fmt.Fprintf(w, `{"next":%d,"orders":%s}`, page+1, formatRows(first, min(first+10, int(rowCount.Load()))))
	})
	directory := t.TempDir()
	arguments := []string{a.URL + "/orders?since={last_value:0}", "--paginate", "cursor:next:cursor", "--incremental", "id", "--to", "a.db"}
	for _, count := range []int{0, 35, 70, 70} {
		if previous := rowCount.Swap(int64(count)); previous < int64(count) {
			stalledPage.Store(2)
			process := clitest.Start(t, directory, append([]string{"import"}, arguments...)...)
			clitest.Await(t, "the stalled page", func() bool { return stalledPage.Load() == 0 })
			process.Stop(os.Kill)
		}
		runImport(t, directory, nil, 0, arguments...)
		if count > 0 {
			same(t, []string{extractIDs(runImport(t, directory, nil, 0, "a.db", "--source-table", "orders", "--to", "-").Stdout)}, extractIDs(formatRows(0, count)))
		}
	}
}

func TestPagedRerunRetriesOnlyRejectedRows(t *testing.T) {
	t.Parallel()
	source := serve(t, func(w http.ResponseWriter, r request) {
		if r.URL.RawQuery == "" {
			w.Header().Set("Link", "<?2>; rel=next")
			w.Header().Set("ETag", `"same"`)
			fmt.Fprintf(w, `{"request":%d,"data":[{"email":"ann@x"}]}`, r.N)
		} else if r.N < 2 {
			io.WriteString(w, `{"data":[{"email":"bo"},{"email":"cy@x"}]}`)
		} else {
			io.WriteString(w, `{"data":[{"email":"bo@x"},{"email":"cy@x"}]}`)
		}
	})
	destination, directory := serve(t, answerBatch), t.TempDir()
	for _, status := range []int{3, 0, 0} {
		runImport(t, directory, nil, status, source.URL, "--to", destination.URL, "--wrap", "records", "--row-errors", "results[].error")
	}
	same(t, destination.each(body), `{"records":[{"email":"ann@x"},{"email":"bo"},{"email":"cy@x"}]}`, `{"records":[{"email":"bo@x"}]}`)
}

func TestPollerFollowsPages(t *testing.T) {
	t.Parallel()
	other := startPagedAPI(t, map[string]string{"": "Link: <?2>; rel=next\n" + formatRows(2, 3), "2": "[]"})
	tokens, a := startTokenServer(t, 0, 3600), startPagedAPI(t, map[string]string{"": "Link: <" + other.URL + ">; rel=next\n" + formatRows(0, 2)})
	config := fmt.Sprintf(`input { http_poller { urls => { rows => %q } paginate => link `+oauth2Options+` } } output { stdout { codec => json_lines } }`, a.URL, tokens.URL)
	same(t, []string{extractIDs(clitest.Run(t, t.TempDir(), "", "--once", "-e", config).Stdout)}, "0 1 2")
	getAuthorization := func(r request) string { return r.Header.Get("Authorization") }
	same(t, append(a.each(getAuthorization), other.each(getAuthorization)...), "Bearer "+accessTokenPrefix+"1", "", "")
}

// TestRecipes runs the console blocks of docs/http.md.
func TestRecipes(t *testing.T) {
	tokens := startTokenServer(t, 100, 3600)
	orders := []string{`{"id":1,"updated":"2027-01-05"}`, `{"id":2,"updated":"2027-01-06"}`, `{"id":3,"updated":"2027-01-07"}`}
	a := serve(t, func(w http.ResponseWriter, r request) {
		switch {
		case r.Method == http.MethodPost:
			if tokens.authorize(w, r) {
				answerBatch(w, r)
			}
		case r.Header.Get("Authorization") != "Bearer shop":
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("cursor") == "" && r.FormValue("updated_since") < "2027-01-07":
			fmt.Fprintf(w, `{"orders":[%s,%s],"meta":{"next_cursor":"b"}}`, orders[0], orders[1])
		default:
			fmt.Fprintf(w, `{"orders":[%s],"meta":{"next_cursor":null}}`, orders[2])
		}
	})
	for _, variable := range append([]string{"API_URL=" + a.URL, "TOKEN_URL=" + tokens.URL, "API_TOKEN=shop"}, oauth2Environment...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	clitest.Manual(t, t.TempDir(), "http.md")
}
