package nqm_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

func TestOneRefusedRowDoesNotFailItsRequest(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel()
	csv, all := numbered(40)
	for _, answer := range []struct {
		status int
		reply  string
	}{{400, "invalid"}, {403, "invalid"}, {409, "invalid"}, {500, "invalid"}, {200, `{"error":{"message":"invalid"}}`}, {200, `{"result":{"errors":["invalid"]}}`}} {
		h := startHub(t, func(_ *http.Request, body string) (int, string) {
			if strings.Contains(body, `"r17"`) {
				return answer.status, answer.reply
			}
			return 0, ""
		})
		got := run(t, h.prepare(t, third+`primaryKey: ["k"]`, csv))
		if got.Status != 3 || h.values() != strings.Replace(all, "r17 ", "", 1) || !regexp.MustCompile(`^.*"line":18,.*invalid.*"raw":"r17,17".*\n$`).MatchString(got.rejects) {
			t.Errorf("%v: sent %q; %+v", answer, h.values(), got)
		}
	}
}

func TestInsertsThatWentInPartAreNotSentAgain(t *testing.T) {
	requests := 0
	h := startHub(t, func(*http.Request, string) (int, string) {
		requests++
		return 200, `{"result":{"ok":1,"errors":["invalid"]}}`
	})
	got := run(t, h.prepare(t, second, "k,v\na,1\nb,2\n"))
	if h.requests(); got.Status != 3 || requests != 1 || strings.Count(got.rejects, "only some rows") != 2 {
		t.Errorf("%d requests; %+v", requests, got)
	}
}

func TestPassingFaultsAndExpiredTokens(t *testing.T) {
	csv, all := numbered(30)
	faults, keys := []int{503, 0, 500, 429, 0, 401}, map[string]bool{}
	h := startHub(t, func(r *http.Request, _ string) (status int, _ string) {
		if r.URL.Path != "/token" {
			keys[r.Header.Get("Idempotency-Key")] = true
			if len(faults) > 0 {
				status, faults = faults[0], faults[1:]
			}
		}
		return status, ""
	})
	got := run(t, h.prepare(t, third+"bulkCount: 10", csv))
	if h.values() != all || got.Status != 0 || len(keys) != 3 || strings.Count(strings.Join(h.requests(), ""), signIn) != 2 {
		t.Errorf("%+v\n%s", got, h.requests())
	}
}

func TestRefusedCredentialsAreNotShown(t *testing.T) {
	h := startHub(t, func(r *http.Request, _ string) (int, string) {
		return 401, "who is " + strings.TrimPrefix(r.Header.Get("Authorization"), "Basic ")
	})
	got := run(t, h.prepare(t, third, "k,v\na,1\n"))
	if got.Status != 1 || !strings.Contains(got.Stderr, "cannot sign in") || strings.Contains(got.Stderr, "id:secret") {
		t.Errorf("%+v", got)
	}
}

func TestAFailedImportSaysHowToGoOn(t *testing.T) {
	csv, all := numbered(500)
	csv, all = strings.Replace(csv, "r205,205\n", "\nr205,5kg\n", 1), strings.Replace(all, "r205 ", "", 1)
	var isOverQuota, isQuotaRaised atomic.Bool
	h := startHub(t, func(_ *http.Request, body string) (int, string) {
		if strings.Contains(body, `"r222"`) {
			isOverQuota.Store(true)
		}
		if isOverQuota.Load() && !isQuotaRaised.Load() {
			return 403, "over quota"
		}
		return 0, ""
	})
	dir := h.prepare(t, third+`targetDataset: "", bulkCount: 5`, csv)
	got := run(t, dir)
	_, flags, _ := strings.Cut(regexp.MustCompile("hint: to go on.*").FindString(got.Stderr), "add ")
	if got.Status != 1 || !strings.HasSuffix(flags, "--targetDataset new1") || !strings.Contains(got.rejects, "5kg") {
		t.Fatalf("%+v", got)
	}
	isQuotaRaised.Store(true)
	if got := run(t, dir, strings.Fields(flags)...); got.Status != 0 || h.values() != all {
		t.Errorf("with %s: sent %q; %+v", flags, h.values(), got)
	}
}

func TestOnErrorFail(t *testing.T) {
	csv, _ := numbered(500)
	h := startHub(t, nil)
	got := run(t, h.prepare(t, third, strings.Replace(csv, "r205,205", "r205,5kg", 1)), "--on-error", "fail")
	if got.Status != 1 || strings.Contains(h.values(), "r206") || !strings.Contains(got.Stderr, "in.csv:206") || !strings.Contains(got.Stderr, "--startLine 205\n") {
		t.Errorf("%+v", got)
	}
}

// breaking serves each version in turn, and cuts the first one off halfway.
func breaking(t *testing.T, versions ...string) (url string, ranges func() []string) {
	var mu sync.Mutex
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		asked = append(asked, r.Header.Get("Range"))
		turn := len(asked)
		mu.Unlock()
		text := versions[min(turn, len(versions))-1]
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, text[len(text)-8:]))
		if turn > 1 {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(text)))
		fmt.Fprint(w, text[:len(text)/2])
	}))
	t.Cleanup(server.Close)
	return server.URL + "/in.csv", func() []string {
		mu.Lock()
		defer mu.Unlock()
		return asked
	}
}

func TestEachModeContinuesABrokenDownload(t *testing.T) {
	csv, all := numbered(3000)
	for _, mode := range []string{"local", "localStream", "remoteStream"} {
		h := startHub(t, nil)
		url, ranges := breaking(t, csv)
		got := run(t, h.prepare(t, third+fmt.Sprintf("sourceUrl: %q, processingMode: %q", url, mode), ""))
		if asked := ranges(); got.Status != 0 || h.values() != all || len(asked) != 2 || asked[1] != fmt.Sprintf("bytes=%d-", len(csv)/2) {
			t.Errorf("%s: ranges %q; %+v", mode, asked, got)
		}
	}
}

func TestAChangedFileIsNoticed(t *testing.T) {
	csv, all := numbered(3000)
	for _, mode := range []string{"localStream", "remoteStream"} {
		h := startHub(t, nil)
		url, _ := breaking(t, csv, strings.ReplaceAll(csv, "0\n", "9\n"))
		got := run(t, h.prepare(t, third+fmt.Sprintf("sourceUrl: %q, processingMode: %q", url, mode), ""))
		sent := h.values()
		if got.Status != 1 || !strings.Contains(got.Stderr, "changed") || !strings.HasPrefix(all, sent) || len(sent) > len(all)/2+100 || (sent == "") != (mode == "localStream") {
			t.Errorf("%s: sent %d bytes; %+v", mode, len(sent), got)
		}
	}
}

func TestAThrottledImportIsSeenArrivingAndCanBeInterrupted(t *testing.T) {
	csv, all := numbered(5000)
	h := startHub(t, nil)
	dir := h.prepare(t, second+"bulkCount: 10, throttleRate: 400", csv)
	process := clitest.Start(t, dir, "import", "config.js")
	clitest.Await(t, "the first rows", func() bool { return len(h.requests()) > 2 })
	got := process.Stop(os.Interrupt)
	next := regexp.MustCompile(`--startLine (\d+)`).FindStringSubmatch(got.Stderr)
	if got.Status != 1 || next == nil {
		t.Fatalf("%+v", got)
	}
	dir = h.prepare(t, second, csv)
	if got := run(t, dir, "--startLine", next[1]); got.Status != 0 || h.values() != all {
		t.Errorf("%+v", got)
	}
}

func TestAHubThatFailsOnEveryRowEndsTheRun(t *testing.T) {
	clitest.SkipIfShort(t, "waits between retries")
	t.Parallel() // it mostly waits
	csv, _ := numbered(500)
	h := startHub(t, func(*http.Request, string) (int, string) { return 500, "broken" })
	got := run(t, h.prepare(t, second, csv))
	if got.Status != 1 || !strings.Contains(got.Stderr, "gave up") || strings.Contains(got.Stderr, "--startLine") || got.rejects != "" {
		t.Errorf("%+v", got)
	}
}
