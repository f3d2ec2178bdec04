package elasticsearch_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func startServer(t *testing.T, handler http.HandlerFunc) (hostsOption string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return `hosts => "` + server.URL + `"`
}

func TestInputRefusesIncompleteResults(t *testing.T) {
	for expected, lastPage := range map[string]string{
		"only 1 of 2 documents": `{"hits":{"hits":[]}}`,
		"a shard failed":        `{"_shards":{"failed":1},"hits":{"hits":[]}}`,
		"timed out":             `{"timed_out":true,"hits":{"hits":[]}}`,
	} {
		hosts := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/_search/scroll" {
				io.WriteString(w, lastPage)
			} else {
				io.WriteString(w, `{"_scroll_id":"s","hits":{"total":2,"hits":[{"_source":{"n":"first"}}]}}`)
			}
		})
		result := clitest.Run(t, t.TempDir(), "", "-e", `input { elasticsearch { `+hosts+` } }`)
		if result.Status != 1 || !strings.Contains(result.Stderr, expected) || !strings.Contains(result.Stdout, "first") {
			t.Errorf("expected the first page, status 1 and %q; actual %+v", expected, result)
		}
	}
}

func TestFilterStopsAtRefusedCredentials(t *testing.T) {
	hosts := startServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	result := clitest.Run(t, t.TempDir(), "a\n", "-e", `filter { elasticsearch { `+hosts+` query => "id:%{message}" } }`)
	if result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "401") {
		t.Errorf("expected status 1 and no event; actual %+v", result)
	}
}

func TestUserWithoutPasswordAndRepeatedTemplateKey(t *testing.T) {
	var template clitest.Output
	hosts := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials were sent")
		}
		if r.Method == http.MethodPut {
			io.Copy(&template, r.Body)
		}
		io.WriteString(w, "{}")
	})
	directory := t.TempDir()
	clitest.Write(t, directory, "t.json", `{"order":1,"order":2}`)
	result := clitest.Run(t, directory, "", "-e", `output { elasticsearch { `+hosts+` index => "a" user => "ann" template => "t.json" template_overwrite => true } }`)
	if result.Status != 0 || template.String() != `{"order":2}` {
		t.Errorf("template = %s; %+v", &template, result)
	}
	holds(t, result.Stderr, "user is ignored")
}
