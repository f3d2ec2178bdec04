package cluster_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestWorkersApplyAPIOptionsAndRefusePages(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && secret == "job-secret":
			io.WriteString(w, `{"access_token":"issued"}`)
		case r.URL.Path == "/paged":
			w.Header().Set("Link", "</rows>; rel=next")
			io.WriteString(w, `[{"id":0}]`)
		case r.URL.Path == "/rows":
			io.WriteString(w, `[{"id":1},{"id":2}]`)
		case r.Header.Get("Authorization") == "Bearer issued" && string(body) == `{"records":[{"id":1},{"id":2}]}`:
			io.WriteString(w, `[{},{"error":"exists"}]`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	s := newSite(t)
	s.worker()
	cmd := clitest.Command(s.dir, "import", "--nats", s.nats.URL, server.URL+"/rows", "--to", server.URL,
		"--oauth2-token-url", server.URL+"/token", "--wrap", "records", "--row-errors", "[].error")
	cmd.Env = append(cmd.Environ(), "DATASTASH_OAUTH2_CLIENT_ID=app", "DATASTASH_OAUTH2_CLIENT_SECRET=job-secret")
	expect(t, wait(t, clitest.StartCommand(t, cmd)), 3, "1 written", "1 set aside")
	expect(t, s.run(server.URL+"/paged", "--to", "out.db"), 1, "workers cannot read a URL with pages")
}
